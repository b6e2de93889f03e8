//! The arguments of a call as a line of text, which is how ONNX's and XLA's programs store them.
//!
//! `v1 boxes=$0 scores=none iou_threshold=0.45 greedy=true`: a version, then names and values. `$0`
//! is the first input, and commas part the items of a list. The hosts' own attributes would not do,
//! since ONNX rounds floats to f32, and its runtime cannot tell us of a name that we don't know.

use rifflebox::registry::{Kind, Operator, Shaped};

use crate::call::{Call, Item};
use crate::error::{Error, Result};

/// Of the text and of ONNX's operator set. New operators, and new arguments with defaults, leave it
/// as it is: an older library refuses them by name. Any other change needs a new one.
pub const VERSION: i32 = 1;

/// `input` gives the input with a number, as an array or as a size.
pub(crate) fn parse<'a, A: Shaped>(
    operator: &'static Operator,
    text: &'a str,
    mut input: impl FnMut(usize, Use) -> Result<Item<'a, A>>,
) -> Result<Call<'a, A>> {
    let (mut call, mut words) = (Call::new(operator), text.split_ascii_whitespace());
    let version = words.next().unwrap_or_default();
    if version.strip_prefix('v').and_then(|number| number.parse().ok()) != Some(VERSION) {
        return Err(Error::value(format!(
            "the arguments begin with {version:?}, but this release reads version \"v{VERSION}\""
        )));
    }
    for word in words {
        let malformed = || Error::value(format!("the argument {word:?} is not name=value"));
        let (name, value) = word.split_once('=').ok_or_else(malformed)?;
        if name == "accumulate" && value != "false" {
            return Err(Error::value("accumulate is set, but there is no out to add to"));
        }
        call.set(name, |kind| {
            let items = value.split_terminator(',').map(|word| item(word, kind, &mut input));
            (value != "none").then(|| items.collect()).transpose()
        })?;
    }
    Ok(call)
}

/// What an argument takes an input for.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    Array,
    Size,
}

fn item<'a, A: Shaped>(
    word: &'a str,
    kind: Kind,
    input: &mut impl FnMut(usize, Use) -> Result<Item<'a, A>>,
) -> Result<Item<'a, A>> {
    let number = word.strip_prefix('$').and_then(|number| number.parse().ok());
    Ok(match (kind, number, word) {
        (Kind::Array(_) | Kind::Arrays(_), Some(number), _) => input(number, Use::Array)?,
        (Kind::Size | Kind::Sizes | Kind::Limit, Some(number), _) => input(number, Use::Size)?,
        (Kind::Flag, _, "true" | "false") => Item::Integer((word == "true").into()),
        (Kind::Choice, ..) => Item::Text(word),
        (Kind::Number | Kind::Reals, ..) => word.parse().map_or(Item::Text(word), Item::Number),
        _ => word.parse().map_or(Item::Text(word), Item::Integer),
    })
}

/// The input that an argument names.
pub(crate) fn nth<T>(inputs: &[T], number: usize) -> Result<&T> {
    let count = inputs.len();
    let missing =
        || Error::value(format!("an argument is ${number}, but there are {count} inputs"));
    inputs.get(number).ok_or_else(missing)
}
