//! What a `def.rs` is written with: the types of parameters, and some macros.

use std::marker::PhantomData;
use std::str::FromStr;

use super::{Contents, Kind, Specs, Value};
pub(in crate::ops) use super::{Family, Operator, Results, Shaped};
use crate::{Error, Overlap, ViewMut};
pub(in crate::ops) use crate::{Result, TensorSpec};

/// Declares `PARAMETERS`, and a struct `Arguments` with a field for each of them. `#[added]` marks one
/// that the operator's first release lacked, and `as` gives a public name that differs.
macro_rules! parameters {
    ($($(#[$added:ident])? $name:ident $(as $public:ident)?: $type:ty $(= $default:expr)?,)*) => {
        const PARAMETERS: &[$crate::registry::Parameter] = &[$($crate::registry::Parameter {
            name: stringify!($name),
            public_name: [$(stringify!($public),)? stringify!($name)][0],
            kind: <$type>::KIND,
            is_optional: <$type>::IS_OPTIONAL,
            default: parameters!(@default $($default)?),
            is_added: parameters!(@$($added)?),
        }),*];

        struct Arguments<'a, A: Shaped + 'a> {
            $($name: <$type as ParameterType>::Rust<'a, A>),*
        }

        impl<'a, A: Shaped> Arguments<'a, A> {
            #[inline]
            fn read(values: &[$crate::registry::Value<'a, A>]) -> Result<Self> {
                let &[$($name),*] = values else { return Err(misuse("the number of arguments")) };
                Ok(Self {$(
                    $name: <$type>::read($name).ok_or_else(|| misuse(stringify!($name)))??
                ),*})
            }
        }
    };
    (@) => { false };
    (@added) => { true };
    (@default) => { None };
    (@default $default:expr) => { Some(|| $default.into()) };
}
pub(in crate::ops) use parameters;

/// The rest of an [`Operator`] with the `parameters!` of this file, one result and no special traits.
/// `specs` lists the results, and `run` fills `out`. Both see the `Arguments` as `call`.
macro_rules! operator {
    ($name:literal, $family:ident, |$call:ident, $out:ident| specs: $specs:expr, run: $run:expr $(,)?) => {
        Operator {
            name: $name,
            family: Family::$family,
            parameters: PARAMETERS,
            results: Results::One,
            counted_results: 0,
            counts_in_specs: false,
            may_skip_results: false,
            may_overwrite_input: false,
            has_one_dtype: false,
            takes_batch: false,
            specs: |values| Arguments::read(values).and_then(|$call| $specs).map(IntoSpecs::list),
            traced_specs: |values| {
                Arguments::read(values).and_then(|$call| $specs).map(IntoSpecs::list)
            },
            run: |values, $out| Arguments::read(values).and_then(|$call| $run).map(Rows::rows),
            start: None,
        }
    };
}
pub(in crate::ops) use operator;

/// `BoxOptions` with the `Arguments` that all operators on boxes have, and defaults for the rest.
macro_rules! geometry_options {
    ($call:expr) => {{
        let Arguments { box_format, angle, overlap, legacy_plus_one, .. } = *$call;
        BoxOptions { box_format, angle, overlap, legacy_plus_one, ..BoxOptions::default() }
    }};
}
pub(in crate::ops) use geometry_options;

/// A front end's own mistake.
#[cold]
pub(in crate::ops) fn misuse(what: &str) -> Error {
    Error::dtype(format!("{what} does not suit the operator's description"))
}

/// The outputs of an operator that needs all of them.
pub(in crate::ops) fn all<'o, 'a, const N: usize>(
    out: &'o mut [Option<ViewMut<'a>>],
) -> Result<[&'o mut ViewMut<'a>; N]> {
    match <&mut [_; N]>::try_from(out) {
        Ok(out) if out.iter().all(Option::is_some) => {
            Ok(out.each_mut().map(|out| out.as_mut().expect("none is missing")))
        }
        _ => Err(misuse("out")),
    }
}

pub(in crate::ops) fn one<'o, 'a>(
    out: &'o mut [Option<ViewMut<'a>>],
) -> Result<&'o mut ViewMut<'a>> {
    all(out).map(|[out]| out)
}

pub(in crate::ops) fn pair<'o, 'a>(
    out: &'o mut [Option<ViewMut<'a>>],
) -> Result<(&'o mut ViewMut<'a>, &'o mut ViewMut<'a>)> {
    all::<2>(out).map(Into::into)
}

/// Two outputs, of which either may be skipped.
pub(in crate::ops) fn wanted<'o, 'a>(
    out: &'o mut [Option<ViewMut<'a>>],
) -> Result<[Option<&'o mut ViewMut<'a>>; 2]> {
    let [of_a, of_b] = out else { return Err(misuse("out")) };
    Ok([of_a.as_mut(), of_b.as_mut()])
}

/// What a shape rule returns.
pub(in crate::ops) trait IntoSpecs<L> {
    fn list(self) -> Specs<L>;
}

impl<L> IntoSpecs<L> for TensorSpec<L> {
    fn list(self) -> Specs<L> {
        [self].list()
    }
}

impl<L, const N: usize> IntoSpecs<L> for [TensorSpec<L>; N] {
    fn list(self) -> Specs<L> {
        self.into_iter().collect()
    }
}

impl<L> IntoSpecs<L> for Vec<TensorSpec<L>> {
    fn list(self) -> Specs<L> {
        self.into()
    }
}

/// What an `_into` form returns.
pub(in crate::ops) trait Rows {
    fn rows(self) -> usize;
}

impl Rows for () {
    fn rows(self) -> usize {
        0
    }
}

impl Rows for usize {
    fn rows(self) -> usize {
        self
    }
}

/// Ties a [`Kind`] to the Rust type of its arguments.
pub(in crate::ops) trait ParameterType {
    const KIND: Kind;
    const IS_OPTIONAL: bool = false;
    type Rust<'a, A: Shaped + 'a>;

    /// `None` for a value of another kind.
    fn read<A: Shaped>(value: Value<'_, A>) -> Option<Result<Self::Rust<'_, A>>>;
}

macro_rules! parameter_types {
    ($($name:ident: $kind:expr, $variant:ident($rust:ty);)*) => {$(
        pub(in crate::ops) enum $name {}

        impl ParameterType for $name {
            const KIND: Kind = $kind;
            type Rust<'a, A: Shaped + 'a> = $rust;

            #[inline]
            fn read<A: Shaped>(value: Value<'_, A>) -> Option<Result<Self::Rust<'_, A>>> {
                if let Value::$variant(value) = value { Some(Ok(value)) } else { None }
            }
        }
    )*};
}

parameter_types! {
    Bytes: Kind::Array(Contents::Bytes), Array(&'a A);
    Ordered: Kind::Array(Contents::Ordered), Array(&'a A);
    Integers: Kind::Array(Contents::Integers), Array(&'a A);
    Floats: Kind::Array(Contents::Floats), Array(&'a A);
    Numbers: Kind::Array(Contents::Numbers), Array(&'a A);
    Boxes: Kind::Array(Contents::Boxes), Array(&'a A);
    Labels: Kind::Array(Contents::Labels), Array(&'a A);
    ListOfBytes: Kind::Arrays(Contents::Bytes), Arrays(&'a [A]);
    ListOfNumbers: Kind::Arrays(Contents::Numbers), Arrays(&'a [A]);
    Flag: Kind::Flag, Flag(bool);
    Number: Kind::Number, Number(f64);
    Reals: Kind::Reals, Reals(&'a [f64]);
    Axis: Kind::Axis, Axis(isize);
    Axes: Kind::Axes, Axes(&'a [isize]);
    Size: Kind::Size, Size(A::Length);
    Sizes: Kind::Sizes, Sizes(&'a [A::Length]);
    Limit: Kind::Limit, Size(A::Length);
}

pub(in crate::ops) struct Choice<T>(PhantomData<T>);

impl<T: FromStr<Err = Error>> ParameterType for Choice<T> {
    const KIND: Kind = Kind::Choice;
    type Rust<'a, A: Shaped + 'a> = T;

    #[inline]
    fn read<A: Shaped>(value: Value<'_, A>) -> Option<Result<T>> {
        if let Value::Choice(name) = value { Some(name.parse()) } else { None }
    }
}

/// An overlap of boxes of one array. A name that is none gets a list of only those that the operator
/// takes.
pub(in crate::ops) enum OverlapWithin<const TAKES_PROBIOU: bool> {}

pub(in crate::ops) type AreaOverlap = OverlapWithin<false>;
pub(in crate::ops) type NmsOverlap = OverlapWithin<true>;

impl<const TAKES_PROBIOU: bool> ParameterType for OverlapWithin<TAKES_PROBIOU> {
    const KIND: Kind = Kind::Choice;
    type Rust<'a, A: Shaped + 'a> = Overlap;

    #[inline]
    fn read<A: Shaped>(value: Value<'_, A>) -> Option<Result<Overlap>> {
        let Value::Choice(name) = value else { return None };
        let taken =
            if TAKES_PROBIOU { r#""iou", "ios" or "probiou""# } else { r#""iou" or "ios""# };
        Some(
            name.parse()
                .map_err(|_| Error::value(format!("overlap is {name:?}, but must be {taken}"))),
        )
    }
}

impl<T: ParameterType> ParameterType for Option<T> {
    const KIND: Kind = T::KIND;
    const IS_OPTIONAL: bool = true;
    type Rust<'a, A: Shaped + 'a> = Option<T::Rust<'a, A>>;

    #[inline]
    fn read<A: Shaped>(value: Value<'_, A>) -> Option<Result<Self::Rust<'_, A>>> {
        match value {
            Value::None => Some(Ok(None)),
            _ => T::read(value).map(|read| read.map(Some)),
        }
    }
}
