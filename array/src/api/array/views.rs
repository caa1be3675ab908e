//! Views: other ways to index the same memory. None of them copies or launches anything.

use super::{ArrayView, ArrayViewMut, for_readers, for_writers};

use crate::{Element, Result, Slice, ops};

/// The views that have three forms. Each row names the shared form, the mutable form and the form that consumes `self`.
macro_rules! with_fallible_views {
    ($define:ident $($extra:tt)*) => {
        $define! {
            $($extra)*;

            /// The elements that [`s!`](crate::s) picks.
            ///
            /// # Errors
            /// If an index or a bound is out of range, or a step is zero.
            slice slice_mut into_slice(slices: &[Slice]) => |layout| layout.sliced(slices);

            /// The same elements, in row-major order, under another shape.
            ///
            /// # Errors
            /// If the sizes differ, or no strides can describe the new shape without a copy. A contiguous array can take
            /// any shape of its size.
            reshape reshape_mut into_shape(shape: impl AsRef<[usize]>) => |layout| layout.reshaped(shape.as_ref());

            /// The axes in another order: axis `i` of the result is `axes[i]` of this.
            ///
            /// # Errors
            /// If `axes` does not name each axis once.
            #[doc(alias("transpose", "permute_dims", "moveaxis"))]
            permute permute_mut into_permuted(axes: impl AsRef<[usize]>) => |layout| layout.permuted(axes.as_ref());

            /// The elements with one axis reversed.
            ///
            /// # Errors
            /// If there is no such axis.
            flip flip_mut into_flipped(axis: usize) => |layout| layout.flipped(axis);

            /// A diagonal of the first two axes, `offset` places above the main one. As in NumPy, it
            /// is the last axis of the result.
            ///
            /// # Errors
            /// If there are fewer than two axes.
            diagonal diagonal_mut into_diagonal(offset: isize) => |layout| layout.diagonal(offset);
        }
    };
}

macro_rules! define_shared {
    ($view:lifetime; $($(#[$doc:meta])* $shared:ident $_m:ident $into:ident($arg:ident: $ty:ty) => |$layout:ident| $new:expr;)*) => {$(
        $(#[$doc])*
        pub fn $shared(&self, $arg: $ty) -> Result<ArrayView<$view, T>> {
            let $layout = self.storage.layout();
            Ok(ArrayView::new(self.storage.with_layout($new?)))
        }

        #[doc = concat!("Like [`", stringify!($shared), "`](Self::", stringify!($shared), "), but keeps the ownership or the lifetime of `self`.")]
        /// An error drops `self`, so if the arguments may be wrong, try the borrowing form first.
        pub fn $into(self, $arg: $ty) -> Result<Self> {
            let $layout = self.storage.layout();
            Ok(Self::new(self.storage.with_layout($new?)))
        }
    )*};
}

macro_rules! define_exclusive {
    (; $($(#[$doc:meta])* $shared:ident $exclusive:ident $_i:ident($arg:ident: $ty:ty) => |$layout:ident| $new:expr;)*) => {$(
        #[doc = concat!("Like [`", stringify!($shared), "`](Self::", stringify!($shared), "), for writing.")]
        pub fn $exclusive(&mut self, $arg: $ty) -> Result<ArrayViewMut<'_, T>> {
            let $layout = self.storage.layout();
            Ok(ArrayViewMut::new(self.storage.with_layout($new?)))
        }
    )*};
}

macro_rules! shared_views {
    ($view:lifetime) => {
        /// All the elements.
        pub fn view(&self) -> ArrayView<$view, T> {
            ArrayView::new(self.storage.clone())
        }

        with_fallible_views!(define_shared $view);

        /// The transpose: the axes in reverse order.
        pub fn t(&self) -> ArrayView<$view, T> {
            ArrayView::new(self.storage.with_layout(self.storage.layout().transposed()))
        }

        /// Like [`t`](Self::t), but keeps the ownership or the lifetime of `self`.
        #[must_use]
        pub fn into_transposed(self) -> Self {
            Self::new(self.storage.with_layout(self.storage.layout().transposed()))
        }

        /// The elements without the axes of length 1.
        pub fn squeeze(&self) -> ArrayView<$view, T> {
            ArrayView::new(self.storage.with_layout(self.storage.layout().squeezed()))
        }

        /// The elements without one axis of length 1. Unlike [`squeeze`](Self::squeeze), it keeps any other axis that
        /// happens to have that length.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let batch = Array::<f32>::zeros(&device, [1, 5, 1])?;
        /// assert_eq!(batch.squeeze_axis(2)?.shape(), [1, 5]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If there is no such axis, or its length is not 1.
        pub fn squeeze_axis(&self, axis: usize) -> Result<ArrayView<$view, T>> {
            Ok(ArrayView::new(self.storage.with_layout(self.storage.layout().without_axis(axis)?)))
        }

        /// The elements with two axes exchanged. To write through such a view, use
        /// [`permute_mut`](crate::Array::permute_mut).
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let matrices = Array::<f32>::zeros(&device, [8, 3, 5])?;
        /// assert_eq!(matrices.swap_axes(1, 2)?.shape(), [8, 5, 3]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If either axis does not exist.
        #[doc(alias = "swapaxes")]
        pub fn swap_axes(&self, first: usize, second: usize) -> Result<ArrayView<$view, T>> {
            Ok(ArrayView::new(self.storage.with_layout(self.storage.layout().with_swapped_axes(first, second)?)))
        }

        /// The elements with a new axis of length 1, which is axis number `axis` of the result.
        ///
        /// # Errors
        /// If `axis` is greater than the number of axes.
        #[doc(alias("expand_dims", "unsqueeze"))]
        pub fn insert_axis(&self, axis: usize) -> Result<ArrayView<$view, T>> {
            Ok(ArrayView::new(self.storage.with_layout(self.storage.layout().with_new_axis(axis)?)))
        }

        /// The elements repeated to fill a shape, by NumPy's rule. Such a view cannot be written.
        ///
        /// # Errors
        /// If they do not broadcast to it.
        #[doc(alias = "broadcast_to")]
        pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Result<ArrayView<$view, T>> {
            Ok(ArrayView::new(self.storage.with_layout(self.storage.layout().broadcast(shape.as_ref())?)))
        }

        /// The sliding windows of the given sizes along the last axes. In the result, those axes say which window, and new
        /// last axes index within the window. Windows overlap, so such a view cannot be written.
        ///
        /// A reduction along the new axes is a rolling statistic, which costs about the same for any size of window.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1, 5, 2, 4])?;
        /// assert_eq!(x.windows([3])?.shape(), [2, 3]);
        /// assert_eq!(x.windows([3])?.sum_axis(1)?.to_vec()?, [8, 11]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If there are more sizes than axes, or one is zero or longer than its axis.
        #[doc(alias("sliding_window_view", "unfold"))]
        pub fn windows(&self, sizes: impl AsRef<[usize]>) -> Result<ArrayView<$view, T>> {
            Ok(ArrayView::new(self.storage.with_layout(self.storage.layout().windows(sizes.as_ref())?)))
        }

        /// The elements before `index` along an axis, and the rest.
        ///
        /// # Errors
        /// If the axis or the index is out of range.
        pub fn split_at(&self, axis: usize, index: usize) -> Result<(ArrayView<$view, T>, ArrayView<$view, T>)> {
            let (before, after) = self.storage.layout().split_at(axis, index)?;
            let view = |layout| ArrayView::new(self.storage.with_layout(layout));
            Ok((view(before), view(after)))
        }

        /// The same bytes as another type. If its size differs, so does the last axis's length.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1.0f32])?;
        /// assert_eq!(x.reinterpret::<u32>()?.to_vec()?, [0x3f80_0000]);
        /// assert_eq!(x.reinterpret::<u8>()?.to_vec()?, [0, 0, 0x80, 0x3f]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If the size differs and the last axis is not contiguous, or is not made of whole, aligned
        /// elements of the new type.
        #[doc(alias("bitcast", "to_bits"))]
        pub fn reinterpret<U: Element>(&self) -> Result<ArrayView<$view, U>> {
            ops::views::reinterpret(&self.storage, U::TYPE).map(ArrayView::new)
        }
    };
}

macro_rules! exclusive_views {
    () => {
        /// All the elements, for writing.
        pub fn view_mut(&mut self) -> ArrayViewMut<'_, T> {
            ArrayViewMut::new(self.storage.clone())
        }

        with_fallible_views!(define_exclusive);

        /// Like [`t`](Self::t), for writing.
        pub fn t_mut(&mut self) -> ArrayViewMut<'_, T> {
            ArrayViewMut::new(self.storage.with_layout(self.storage.layout().transposed()))
        }

        /// Like [`split_at`](Self::split_at), for writing: one part can be assigned from the other.
        pub fn split_at_mut(
            &mut self,
            axis: usize,
            index: usize,
        ) -> Result<(ArrayViewMut<'_, T>, ArrayViewMut<'_, T>)> {
            let (before, after) = self.storage.layout().split_at(axis, index)?;
            let view = |layout| ArrayViewMut::new(self.storage.with_layout(layout));
            Ok((view(before), view(after)))
        }

        /// Splits an axis round-robin among `N` views. The first has the indices 0, `N`, 2`N`… and the second 1, `N` + 1…
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let mut x = Array::arange(&device, 0..6)?;
        /// let [even, mut odd] = x.interleaved_mut(0)?;
        /// odd.assign(-&even)?;
        /// assert_eq!(x.to_vec()?, [0, 0, 2, -2, 4, -4]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If there is no such axis.
        pub fn interleaved_mut<const N: usize>(
            &mut self,
            axis: usize,
        ) -> Result<[ArrayViewMut<'_, T>; N]> {
            ops::views::interleaved(&self.storage, axis).map(|parts| parts.map(ArrayViewMut::new))
        }

        /// Like [`reinterpret`](Self::reinterpret), for writing.
        pub fn reinterpret_mut<U: Element>(&mut self) -> Result<ArrayViewMut<'_, U>> {
            ops::views::reinterpret(&self.storage, U::TYPE).map(ArrayViewMut::new)
        }
    };
}

for_readers!(shared_views);
for_writers!(exclusive_views);
