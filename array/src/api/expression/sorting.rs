//! The sorts of [`Expression`](super::Expression), and their forms that work in place.

use crate::api::array::{ArrayViewMut, for_writers};
use crate::{Element, Ordered, Result, Sorting, ops};

macro_rules! methods {
    () => {
        /// The elements [in order](crate::Sorting) along an axis.
        ///
        /// Rows of up to about 2000 elements are sorted in local memory, in one launch. One long row needs memory for two copies
        /// of its keys and values, plus up to half their size. Several long rows need a third copy, and 8 bytes for each
        /// element. The keys of long rows are materialised first if they are an expression with float arithmetic.
        #[track_caller]
        fn sorted(self, sorting: impl Into<Sorting>) -> Result<Array<T>>
        where
            T: Ordered,
        {
            ops::sorting::sorted(self.into().into_formula()?, sorting.into()).map(Array::new)
        }

        /// The indices along an axis that would [sort](Self::sorted) it.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[2.0f32, f32::NAN, 1.0, 2.0])?;
        /// assert_eq!(x.argsort(0)?.to_vec()?, [2, 0, 3, 1]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn argsort(self, sorting: impl Into<Sorting>) -> Result<Array<u64>>
        where
            T: Ordered,
        {
            ops::sorting::argsort(&[self.into().into_formula()?], sorting.into()).map(Array::new)
        }

        /// [`argsort`](Self::argsort) into an existing array of any integers that can hold the indices.
        #[track_caller]
        fn argsort_into<'o, I: Integer>(
            self,
            sorting: impl Into<Sorting>,
            out: impl Into<ArrayViewMut<'o, I>>,
        ) -> Result<()>
        where
            T: Ordered,
        {
            let keys = [self.into().into_formula()?];
            ops::sorting::argsort_into(&keys, sorting.into(), &out.into().storage)
        }

        /// The `k` largest elements along an axis, from the largest down, and their indices. They are the start of a
        /// descending sort, so equal ones keep their order and NaN comes last. For a small `k`, it costs about one pass
        /// over the input.
        #[doc(alias("topk", "argpartition"))]
        #[track_caller]
        fn top_k(self, axis: usize, k: usize) -> Result<(Array<T>, Array<u64>)>
        where
            T: Ordered,
        {
            let [values, indices] = ops::top_k::top_k(self.into().into_formula()?, axis, k)?;
            Ok((Array::new(values), Array::new(indices)))
        }
    };
}

pub(super) use methods;

macro_rules! in_place {
    () => {
        /// Puts the elements [in order](Sorting) along an axis. It needs the memory that
        /// [`sorted`](crate::Expression::sorted) does.
        ///
        /// # Errors
        /// If there is no such axis, or memory runs out. The elements are then unchanged.
        #[track_caller]
        pub fn sort(&mut self, sorting: impl Into<Sorting>) -> Result<()>
        where
            T: Ordered,
        {
            let _call = crate::runtime::Call::enter();
            ops::sorting::sort(&self.storage, sorting.into())
        }

        /// Like [`sort`](Self::sort), but also reorders `values`, which has the same shape, so that each stays with its key.
        #[track_caller]
        pub fn sort_pairs<'v, V: Element>(
            &mut self,
            sorting: impl Into<Sorting>,
            values: impl Into<ArrayViewMut<'v, V>>,
        ) -> Result<()>
        where
            T: Ordered,
        {
            let _call = crate::runtime::Call::enter();
            ops::sorting::sort_pairs([&self.storage, &values.into().storage], sorting.into())
        }
    };
}

for_writers!(in_place);
