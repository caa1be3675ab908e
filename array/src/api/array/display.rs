//! Prints arrays in NumPy's style.

use super::{Array, ArrayView, ArrayViewMut};
use crate::{Element, ops};
use std::fmt;

macro_rules! display {
    ($($name:ty),*) => {$(
        /// Waits for the elements, and prints them as NumPy does. Of more than 1000 it fetches and
        /// shows only the edges, unless the format is `{:#}`. `{:.3}` limits the digits.
        impl<T: Element> fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                ops::display::print(&self.storage, f)
            }
        }
    )*};
}

display!(Array<T>, ArrayView<'_, T>, ArrayViewMut<'_, T>);
