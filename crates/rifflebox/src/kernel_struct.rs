//! Structs that the host and the CUDA kernels both declare.

/// Declares a `#[repr(C)]` struct whose CUDA twin has the same fields, by name and in order. After
/// `@flattened`, it has no twin of its own: the twin of the struct that holds it has its fields.
///
/// A generic struct has one length, one type, or both in that order.
macro_rules! kernel_struct {
    (@flattened $($item:tt)*) => { kernel_struct!(@with Flattened, $($item)*); };
    (@with $parts:ident, $(#[$attribute:meta])* $visibility:vis struct $name:ident $($rest:tt)*) => {
        kernel_struct!(@generics [$parts $(#[$attribute])* $visibility struct $name] $($rest)*);
    };
    (@generics $head:tt <const $n:ident: usize $(, $t:ident)?> $fields:tt) => {
        kernel_struct!(@declare $head [const $n: usize $(, $t)?] [$n $(, $t)?] [$($t)?] $fields);
    };
    (@generics $head:tt $(<$t:ident>)? { $($fields:tt)* }) => {
        kernel_struct!(@declare $head [$($t)?] [$($t)?] [$($t)?] { $($fields)* });
    };
    (@declare [$parts:ident $(#[$attribute:meta])* $visibility:vis struct $name:ident]
        [$($parameters:tt)*] [$($arguments:tt)*] [$($t:ident)?]
        { $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)* }
    ) => {
        $(#[$attribute])*
        #[repr(C)]
        $visibility struct $name<$($parameters)*> {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        #[cfg(feature = "cuda")]
        impl<$($parameters)*> $crate::cuda::KernelData for $name<$($arguments)*>
        where
            $($t: $crate::cuda::KernelData)?
        {
            const LAYOUT: &'static $crate::cuda::Layout =
                &$crate::cuda::Layout::of::<Self>($crate::cuda::Parts::$parts(&[$((
                    stringify!($field),
                    std::mem::offset_of!(Self, $field),
                    <$type as $crate::cuda::KernelData>::LAYOUT,
                )),*]));
        }
    };
    ($($item:tt)*) => { kernel_struct!(@with Fields, $($item)*); };
}
