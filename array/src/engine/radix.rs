//! Adds the passes of a least-significant-digit radix sort to a schedule. Each pass moves the items by one byte of a
//! key, between two temporary buffers, after a histogram and a scan have found where each bucket starts.

use super::domain::Domain;
use super::scan::scan;
use crate::Result;
use crate::error::error;
use crate::scheduler::assign;
use crate::term::{Builder, Operator, Term, Terms, View};
use cluda_kernels::engines::radix::{
    BUCKET, BUCKET_START, CountDigits, DESTINATION, DIGIT, DIGIT_COUNTS, DIGIT_PLACE, DIGIT_STATUS,
    ITEM, MoveByDigit, RADIX, Scheme,
};
use cluda_kernels::ir::{Function, INPUT, OUTPUT, Type};
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::ops::Range;

/// One thing to sort by.
pub(crate) struct SortKey {
    /// An unsigned integer that has the wanted order. [`sort`] takes it in terms of the fields of [`ITEM`].
    pub(crate) bits: Term,
    /// The numbers of the bytes in which keys can differ, from the least significant on. Each is a pass.
    pub(crate) places: Range<usize>,
}

impl SortKey {
    /// Its bits, without whatever lies above its places.
    pub(crate) fn whole(self) -> Term {
        match self.places.end {
            end @ ..4 => self.bits.with(Function::And, &Term::scalar((1u32 << (8 * end)) - 1)),
            _ => self.bits,
        }
    }
}

/// Sorts the items at the points of a shape that is not empty. `keys` are listed from the least significant on. `to`
/// has a vector for each field of the item that is to be written.
///
/// Only the last pass writes the destinations, so they may be what the items are read from. The terms fit in one kernel.
pub(crate) fn sort(
    builder: &Builder<'_>,
    shape: &[usize],
    item: &[Term],
    keys: &[SortKey],
    to: &[Option<View>],
) -> Result<()> {
    let len = shape.iter().product();
    let target = builder.target();
    let scheme = Scheme::new(len, item.iter().map(Term::ty), target).ok_or_else(|| {
        error!(
            Unsupported,
            "{} has too little local memory to sort by {} keys at once",
            builder.device(),
            keys.len()
        )
    })?;
    let sorter = Sorter { builder, scheme, len };
    let passes: Vec<_> =
        keys.iter().flat_map(|key| key.places.clone().map(move |place| (key, place))).collect();
    let buffer_count = passes.len().saturating_sub(1).clamp(1, 2);
    let buffers =
        (0..buffer_count).map(|_| Items::uninit(&sorter, item)).collect::<Result<Vec<_>>>()?;
    let last = Items::Fields(to.into());

    // The first pass reads the items where they are, and the rest read a vector that the one before wrote.
    let flat = [len];
    let (mut from, mut shape) = (Terms::from(item), shape);
    let mut counted = None;
    for (number, &(key, place)) in passes.iter().enumerate() {
        // Moving items does not change how many have each digit, so one count serves a whole key.
        let places = if scheme.looks_back { key.places.clone() } else { place..place + 1 };
        let starts = match counted.take() {
            Some(earlier) if place != places.start => earlier,
            _ => sorter.bucket_starts(shape, &from, key, places.clone())?,
        };
        let is_last = number > 0 && number + 1 == passes.len();
        let outs = if is_last { &last } else { &buffers[number % 2] };
        let buckets = Buckets { starts: &starts, first: (place - places.start) * RADIX };
        sorter.pass(shape, &from, key, place, buckets, outs)?;
        (from, shape) = (outs.loads(), &flat);
        counted = Some(starts);
    }
    if passes.len() == 1 {
        let (outs, values): (Vec<_>, Terms) = last.writes(from).into_iter().unzip();
        assign(builder, &outs, &values)?;
    }
    Ok(())
}

/// Where a pass leaves its items.
enum Items {
    /// Each field that is kept in its own vector.
    Fields(Vec<Option<View>>),
    /// Two fields of four bytes, interleaved in one vector of eight. That doubles the bytes in each run that a tile writes.
    Pairs(View, [Type; 2]),
}

impl Items {
    fn uninit(sorter: &Sorter<'_>, item: &[Term]) -> Result<Self> {
        let is_word = |field: &Term| matches!(field.ty(), Type::U32 | Type::I32 | Type::F32);
        Ok(match item {
            [a, b] if is_word(a) && is_word(b) => {
                Self::Pairs(sorter.uninit(Type::U64, sorter.len)?, [a.ty(), b.ty()])
            }
            _ => Self::Fields(
                item.iter()
                    .map(|field| sorter.uninit(field.ty(), sorter.len).map(Some))
                    .collect::<Result<_>>()?,
            ),
        })
    }

    fn loads(&self) -> Terms {
        match self {
            Self::Fields(fields) => fields.iter().flatten().map(Term::load).collect(),
            Self::Pairs(pairs, types) => {
                let halves = [Function::LowWord, Function::HighWord]
                    .map(|half| Term::load(pairs).map(half, Type::U32));
                let field = |(word, &ty): (Term, _)| {
                    if ty == Type::F32 { word.map(Function::FromBits, ty) } else { word.cast(ty) }
                };
                halves.into_iter().zip(types).map(field).collect()
            }
        }
    }

    /// The vectors to write an item's fields to, each with its value.
    fn writes(&self, fields: Terms) -> Vec<(&View, Term)> {
        match self {
            Self::Fields(to) => to
                .iter()
                .zip(fields)
                .filter_map(|(to, field)| to.as_ref().map(|to| (to, field.cast(to.ty()))))
                .collect(),
            Self::Pairs(pairs, _) => {
                let words =
                    fields.iter().map(|field| field.map(Function::ToBits, Type::U32)).collect();
                vec![(pairs, Term::apply(Function::JoinWords, Type::U64, words))]
            }
        }
    }
}

/// Where the buckets of one pass start in its result.
struct Buckets<'a> {
    /// The starts for all the places that were counted together.
    starts: &'a View,
    /// The index among those of this pass's first bucket.
    first: usize,
}

struct Sorter<'a> {
    builder: &'a Builder<'a>,
    scheme: Scheme,
    len: usize,
}

impl Sorter<'_> {
    fn uninit(&self, ty: Type, len: usize) -> Result<View> {
        self.builder.temporary(ty, &[len])
    }

    /// Counts the digits at some places of a key, and scans the counts. The result has a row for each place, with the
    /// index at which each bucket starts.
    fn bucket_starts(
        &self,
        shape: &[usize],
        item: &[Term],
        key: &SortKey,
        places: Range<usize>,
    ) -> Result<View> {
        let rows =
            [places.len(), RADIX * if self.scheme.looks_back { 1 } else { self.scheme.chunks }];
        let Table { words: counts, address } = Table::zeros(self.builder, rows[0] * rows[1])?;
        let roots = [(&INPUT, item), (&DIGIT, &[digit(key)]), (&DIGIT_COUNTS, &[address])];
        let request =
            CountDigits { scheme: self.scheme, first_place: places.start, places: places.len() };
        // SAFETY: the table has a word for each count, and work-groups that share one add to it atomically.
        unsafe { self.builder.launch(shape, request, &roots) };

        let starts = self.builder.temporary(Type::U64, &rows)?;
        let count = [Term::load(&counts.reshaped(&rows)?).cast(Type::U64)];
        let domain = Domain { builder: self.builder, shape: &rows, axes: AxisSet::only(1) };
        scan(domain, &count, &Operator::of(Function::Add, &count[0]), None, &|running| {
            Ok(smallvec![Term::store(&starts, running.total[0].with(Function::Sub, &count[0]))])
        })?;
        Ok(starts)
    }

    /// Moves the items by their digit at one place.
    fn pass(
        &self,
        shape: &[usize],
        item: &[Term],
        key: &SortKey,
        place: usize,
        Buckets { starts, first }: Buckets<'_>,
        to: &Items,
    ) -> Result<()> {
        let bucket = Term::variable(&BUCKET).stepped(&Term::index(first as isize), 1);
        // SAFETY: the kernel asks only for the buckets that the scheme has had counted.
        let start = unsafe { Term::gather(starts.memory(), Type::U64, bucket) };
        let destination = Term::variable(&DESTINATION);
        let write = |(to, value): (&View, Term)| {
            let offset =
                Term::index(to.layout().offset()).stepped(&destination, to.layout().strides()[0]);
            // SAFETY: the counts are of these same items, so each gets its own place below `len`.
            unsafe { Term::scatter(to.memory(), offset, value, None) }
        };
        let output: Terms = to.writes(Term::state(&ITEM, item)).into_iter().map(write).collect();
        let status = if self.scheme.looks_back {
            Some(Table::zeros(self.builder, self.scheme.status_words())?.address)
        } else {
            None
        };
        let roots = [
            (&INPUT, item),
            (&OUTPUT, &output),
            (&DIGIT, &[digit(key)]),
            (&BUCKET_START, &[start.into_index(self.len as u64)]),
            (&DIGIT_STATUS, status.as_slice()),
        ];
        // SAFETY: terms stay within their memory, and no pass writes where it reads.
        unsafe { self.builder.launch(shape, MoveByDigit { scheme: self.scheme, place }, &roots) };
        Ok(())
    }
}

/// A temporary of `u32` that a kernel counts in, or keeps status words in.
pub(super) struct Table {
    words: View,
    /// The term for the root through which the kernel reaches the words.
    pub(super) address: Term,
}

impl Table {
    /// Adds a step that clears `len` words, which is as many as the engine has said that it needs.
    pub(super) fn zeros(builder: &Builder<'_>, len: usize) -> Result<Self> {
        let words = builder.temporary(Type::U32, &[len])?;
        assign(builder, &[&words], &[Term::zero(Type::U32)])?;
        // SAFETY: whoever launches with it vouches for its size.
        let address = unsafe { Term::address(words.memory(), Type::U32, Term::index(0), true) };
        Ok(Self { words, address })
    }
}

fn digit(key: &SortKey) -> Term {
    Term::apply(
        Function::Byte,
        Type::U32,
        smallvec![key.bits.clone(), Term::variable(&DIGIT_PLACE)],
    )
}
