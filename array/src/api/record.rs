//! Structs as elements.

/// Declares a struct that arrays can hold, that kernels can take, and that C knows by the same name.
///
/// Its fields are elements, other records, or arrays of them with up to two dimensions. It gets
/// `#[repr(C)]`, `Clone`, `Copy` and `Debug`. Each kernel that uses it checks its layout on the device.
///
/// In your own C, a field whose name C reserves gets an underscore after it: `local` is `local_`.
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
                    c_name: {
                        const NAME: &str = private::plain_name(stringify!($name));
                        const BYTES: [u8; private::PREFIX.len() + NAME.len()] = private::prefixed(NAME);
                        match ::core::str::from_utf8(&BYTES) {
                            ::core::result::Result::Ok(name) => name,
                            _ => ::core::unreachable!(),
                        }
                    },
                    is_vector: false,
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
    use crate::Element;
    use crate::element::private::Stored;
    pub use bytemuck::{NoUninit, Zeroable};
    pub use cluda_kernels::ir::{Field, Record, Type};

    /// An identifier without the `r#` that lets it be one of Rust's keywords.
    pub const fn plain_name(identifier: &str) -> &str {
        match identifier.as_bytes() {
            [b'r', b'#', ..] => identifier.split_at(2).1,
            _ => identifier,
        }
    }

    /// What a record's name in generated C starts with.
    pub const PREFIX: &str = "cluda_record_";

    /// The bytes of [`PREFIX`] and a name, which together number `N`.
    pub const fn prefixed<const N: usize>(name: &str) -> [u8; N] {
        let mut bytes = [0; N];
        let (start, rest) = bytes.split_at_mut(PREFIX.len());
        start.copy_from_slice(PREFIX.as_bytes());
        rest.copy_from_slice(name.as_bytes());
        bytes
    }

    /// A struct that the macro has declared.
    ///
    /// # Safety
    /// `RECORD` describes it.
    pub unsafe trait Declared: NoUninit + Zeroable {
        /// Its layout.
        const RECORD: &'static Record;
    }

    // SAFETY: the type describes the struct, whose fields are all made of elements.
    unsafe impl<T: Declared> Stored for T {
        const TYPE: Type = Type::Record(T::RECORD);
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
}
