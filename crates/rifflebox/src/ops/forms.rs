//! What an operator's public functions, options and results are written with.

/// The allocating, `_into` and `_spec` forms of an operator, after its name, the arguments that they
/// share and the checks that they begin with. Errors name the operator.
macro_rules! forms {
    (
        $operator:literal $arguments:tt $checks:tt
        $($(#[$doc:meta])* pub fn $name:ident $more:tt -> $result:ty $body:block)*
    ) => {
        $(forms!(@ $operator $arguments $checks $(#[$doc])* $name $more $result $body);)*
    };
    (
        @ $operator:literal ($($argument:ident: $type:ty),* $(,)?) { $($checks:tt)* }
        $(#[$doc:meta])* $name:ident (.. $(, $out:ident: $out_type:ty)?) $result:ty $body:block
    ) => {
        $(#[$doc])*
        #[allow(unused_variables, reason = "a form may need only the errors of a check")]
        pub fn $name($($argument: $type,)* $($out: $out_type)?) -> $result {
            $crate::error::in_operator($operator, || {
                $($checks)*
                $body
            })
        }
    };
}
pub(super) use forms;

/// A method for each field, that sets it to the argument or to the value after `=>`.
macro_rules! setters {
    ($($(#[$doc:meta])* $field:ident: $type:ty $(=> $value:expr)?,)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, $field: $type) -> Self {
            $(let $field = $value;)?
            self.$field = $field;
            self
        }
    )*};
}
pub(super) use setters;

/// A struct of named results. Each field is a `T`: a tensor, an output or a spec.
macro_rules! results {
    ($(#[$doc:meta])* pub struct $name:ident { $($(#[$field_doc:meta])* pub $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name<T = $crate::Tensor> {
            $($(#[$field_doc])* pub $field: T,)*
        }

        impl $name {
            pub(super) const NAMES: &[&str] = &[$(stringify!($field)),*];
        }

        impl<T> $name<T> {
            /// Gathers the outputs for the operator's `_into` form, in the order of the fields.
            pub fn new($($field: T),*) -> Self {
                Self { $($field),* }
            }

            pub(super) fn of([$($field),*]: [T; <$name>::NAMES.len()]) -> Self {
                Self { $($field),* }
            }

            /// With the names that errors give them.
            fn named(&mut self) -> [(&'static str, &mut T); <$name>::NAMES.len()] {
                [$((concat!("out.", stringify!($field)), &mut self.$field)),*]
            }
        }
    };
}
pub(super) use results;
