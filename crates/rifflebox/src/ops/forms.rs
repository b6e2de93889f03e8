//! What an operator's public functions and options are written with.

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
