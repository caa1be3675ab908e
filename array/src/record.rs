//! Structs as elements, and views of their fields.

use crate::array::{Storage, for_readers, for_writers};
use crate::error::{ensure, error};
use crate::{ArrayView, ArrayViewMut, Element, Expr, Result};
use cluda_kernels::{Field, Type};
use std::marker::PhantomData;

/// Declares a struct that arrays can hold, that kernels can take, and that C knows by the same name.
///
/// Its fields are elements, other records, or arrays of them with up to two dimensions. It gets
/// `#[repr(C)]`, `Clone`, `Copy` and `Debug`. Each kernel that uses it checks its layout on the device.
///
/// In your own C, a name that C has taken has an underscore after it: `local` is `local_`.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// cluda::record! {
///     #[derive(PartialEq)]
///     pub struct Particle { pub position: [f32; 3], pub mass: f32 }
/// }
///
/// let particles = Array::full(&device, [10], Particle { position: [0.0; 3], mass: 2.0 })?;
/// assert_eq!(particles.field::<f32>("mass")?.sum()?.item()?, 20.0);
/// assert_eq!(particles.field::<f32>("position")?.shape(), [10, 3]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// It can have no padding, which would leave bytes that nothing ever wrote:
///
/// ```compile_fail,E0080
/// cluda::record! { struct Gappy { flag: u8, count: u32 } }
/// ```
#[macro_export]
macro_rules! record {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $ty:ty),+ $(,)?
    }) => {
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        $vis struct $name { $($(#[$field_meta])* $field_vis $field: $ty),+ }

        const _: () = {
            use $crate::__private as private;
            assert!(
                ::core::mem::size_of::<$name>() == 0 $(+ ::core::mem::size_of::<$ty>())+,
                "a record can have no padding: order its fields from widest to narrowest, and fill any gap"
            );
            // SAFETY: every field is made of elements, for which zero is valid.
            unsafe impl private::Zeroable for $name {}
            // SAFETY: it is `repr(C)` with no padding, and every field is made of elements.
            unsafe impl private::NoUninit for $name {}
            // SAFETY: this describes the struct.
            unsafe impl private::Declared for $name {
                const RECORD: &'static private::Record = &private::Record {
                    name: private::plain_name(stringify!($name)),
                    c_name: private::plain_name(concat!(stringify!($name), "_cluda")),
                    size: ::core::mem::size_of::<$name>(),
                    fields: &[$(private::Field {
                        name: private::plain_name(stringify!($field)),
                        offset: ::core::mem::offset_of!($name, $field),
                        ty: <$ty as private::FieldType>::ELEMENT,
                        shape: <$ty as private::FieldType>::SHAPE,
                    }),+],
                };
            }
            impl $crate::Element for $name {}
        };
    };
}

/// What the macro expands to. It is not part of the API.
pub mod private {
    use super::*;
    use crate::element::private::Stored;
    pub use bytemuck::{NoUninit, Zeroable};
    pub use cluda_kernels::{Field, Record, Type};

    /// An identifier without the `r#` that lets it be one of Rust's keywords.
    pub const fn plain_name(identifier: &str) -> &str {
        match identifier.as_bytes() {
            [b'r', b'#', ..] => identifier.split_at(2).1,
            _ => identifier,
        }
    }

    /// A struct that the macro has declared.
    ///
    /// # Safety
    /// `RECORD` describes it.
    pub unsafe trait Declared: NoUninit + Zeroable {
        /// Its layout.
        const RECORD: &'static Record;
    }

    // SAFETY: the type describes the struct, and `repair` covers its fields.
    unsafe impl<T: Declared> Stored for T {
        const TYPE: Type = Type::Record(T::RECORD);

        fn repair(bytes: &mut [u8]) {
            repair(Self::TYPE, bytes);
        }
    }

    /// A type that a field can have.
    ///
    /// # Safety
    /// It is an array of `SHAPE` of an [`Element`] whose type is `ELEMENT`.
    pub unsafe trait FieldType {
        /// The type of its elements.
        const ELEMENT: Type;
        /// The lengths of the arrays that it is.
        const SHAPE: &'static [usize];
    }

    macro_rules! field_types {
        ($($ty:ty: [$($len:ident),*];)*) => {$(
            // SAFETY: the shape is the type's own.
            unsafe impl<T: Element, $(const $len: usize),*> FieldType for $ty {
                const ELEMENT: Type = T::TYPE;
                const SHAPE: &'static [usize] = {
                    $(assert!($len > 0, "C has no empty arrays");)*
                    &[$($len),*]
                };
            }
        )*};
    }

    field_types! { T: []; [T; N]: [N]; [[T; M]; N]: [N, M]; }

    /// Makes every `bool` within some elements valid.
    fn repair(ty: Type, bytes: &mut [u8]) {
        match ty {
            Type::Bool => bool::repair(bytes),
            Type::Record(record) => {
                for field in record
                    .fields
                    .iter()
                    .filter(|field| matches!(field.ty, Type::Bool | Type::Record(_)))
                {
                    let len = field.ty.size() * field.shape.iter().product::<usize>();
                    bytes
                        .chunks_exact_mut(record.size)
                        .for_each(|one| repair(field.ty, &mut one[field.offset..][..len]));
                }
            }
            _ => {}
        }
    }
}

/// A record's field and its number, if its elements have the type `wanted`.
fn find_field(ty: Type, name: &str, wanted: Type) -> Result<(usize, &'static Field)> {
    let name = private::plain_name(name);
    let fields = if let Type::Record(record) = ty { record.fields } else { &[] };
    let (number, field) =
        fields.iter().enumerate().find(|(_, field)| field.name == name).ok_or_else(|| {
            let names: Vec<_> = fields.iter().map(|field| field.name).collect();
            error!(Invalid, "{} has no field {name:?}: its fields are {names:?}", ty.name())
        })?;
    ensure!(
        field.ty == wanted,
        Invalid,
        "the field `{name}` of {} is {}, not {}",
        ty.name(),
        field.ty.name(),
        wanted.name()
    );
    Ok((number, field))
}

impl Storage {
    fn field(&self, name: &str, ty: Type) -> Result<Self> {
        let (_, field) = find_field(self.ty, name, ty)?;
        let (rank, size) = (self.shape().len(), ty.size());
        ensure!(
            field.offset % size == 0 && self.ty.size().is_multiple_of(size),
            Invalid,
            "cannot view the field `{name}`: its offset and its record's size are not both multiples of its own, {size} bytes"
        );
        let whole = self.layout.with_new_axis(rank)?.resized(self.ty.size(), size)?;
        let own = whole.narrowed(rank, field.offset / size, field.shape.iter().product(), 1);
        Ok(Self { ty, ..self.with_layout(own.reshaped(&[self.shape(), field.shape].concat())?) })
    }
}

macro_rules! shared_fields {
    ($view:lifetime) => {
        /// One field of each [`record!`](crate::record). A field that is an array adds its axes.
        ///
        /// # Errors
        /// If there is no such field, or its elements are not of the type `U`.
        pub fn field<U: Element>(&self, name: &str) -> Result<ArrayView<$view, U>> {
            self.storage.field(name, U::TYPE).map(ArrayView::new)
        }
    };
}

macro_rules! exclusive_fields {
    () => {
        /// Like [`field`](Self::field), for writing.
        pub fn field_mut<U: Element>(&mut self, name: &str) -> Result<ArrayViewMut<'_, U>> {
            self.fields_mut().take(name)
        }

        /// Splits records into their fields, so that several can be written at once.
        pub fn fields_mut(&mut self) -> FieldsMut<'_> {
            FieldsMut { records: self.storage.clone(), taken: Vec::new(), marker: PhantomData }
        }
    };
}

for_readers!(shared_fields);
for_writers!(exclusive_fields);

/// The fields of an array of records, each of which can be taken once.
pub struct FieldsMut<'a> {
    records: Storage,
    taken: Vec<String>,
    marker: PhantomData<&'a mut ()>,
}

impl std::fmt::Debug for FieldsMut<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FieldsMut").finish_non_exhaustive()
    }
}

impl<'a> FieldsMut<'a> {
    /// Like [`Array::field`](crate::Array::field), for writing.
    ///
    /// # Errors
    /// As for that, or if the field has been taken.
    pub fn take<U: Element>(&mut self, name: &str) -> Result<ArrayViewMut<'a, U>> {
        let name = private::plain_name(name);
        ensure!(
            !self.taken.iter().any(|taken| taken == name),
            Invalid,
            "the field `{name}` has been taken already"
        );
        let field = self.records.field(name, U::TYPE)?;
        self.taken.push(name.into());
        Ok(ArrayViewMut::new(field))
    }
}

impl<'a, T: Element> Expr<'a, T> {
    /// One field of each [`record!`](crate::record), which must not be an array.
    pub fn field<U: Element>(&self, name: &str) -> Expr<'a, U> {
        self.clone().then(|formula| {
            let (number, field) = find_field(T::TYPE, name, U::TYPE)?;
            ensure!(
                field.shape.is_empty(),
                Invalid,
                "the field `{name}` is an array, which only a view can select"
            );
            Ok(formula.map(|record| record.field(number, U::TYPE)))
        })
    }
}
