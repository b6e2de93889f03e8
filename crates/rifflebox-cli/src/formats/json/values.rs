//! Cuts JSON, as Python writes it, into values that stay text.
//!
//! Python has bare words for NaN and infinity, which serde_json refuses. So that reads a copy with
//! empty objects in their place, and each value is taken from the same place in the original.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Result, anyhow, ensure};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::messages::show;
use crate::text::offset_in;

/// Each is as long as its word, and does no harm within a string.
const STAND_INS: [(&str, &str); 3] =
    [("NaN", "{ }"), ("-Infinity", "{       }"), ("Infinity", "{      }")];

struct Strict<'a> {
    original: &'a str,
    copy: Cow<'a, str>,
}

impl<'a> Strict<'a> {
    fn of(original: &'a str) -> Self {
        let mut copy = Cow::Borrowed(original);
        // Most records have neither letter, and this is called for each.
        let may_have_any = memchr::memchr2(b'N', b'I', original.as_bytes()).is_some();
        for (word, stand_in) in STAND_INS {
            if may_have_any && copy.contains(word) {
                copy = copy.replace(word, stand_in).into();
            }
        }
        Self { original, copy }
    }

    fn restore(&self, value: &RawValue) -> &'a str {
        let start = offset_in(self.copy.as_bytes(), value.get().as_bytes());
        &self.original[start..][..value.get().len()]
    }
}

pub(super) fn list(text: &str) -> serde_json::Result<Vec<&str>> {
    let strict = Strict::of(text);
    let items: Vec<&RawValue> = serde_json::from_str(&strict.copy)?;
    Ok(items.into_iter().map(|item| strict.restore(item)).collect())
}

/// The first sign within a list, which shows what kind of items it has.
pub(super) fn list_start(value: &str) -> Option<u8> {
    value.strip_prefix('[')?.trim_ascii_start().bytes().next()
}

/// The values that follow each other at the top of a file.
pub(super) fn sequence(text: &str) -> serde_json::Result<Vec<&str>> {
    let strict = Strict::of(text);
    let values = serde_json::Deserializer::from_str(&strict.copy).into_iter::<&RawValue>();
    values.map(|value| Ok(strict.restore(value?))).collect()
}

/// A key, and its value.
pub(super) type Member<'a> = (Cow<'a, str>, &'a str);

/// The members of an object, in order and with any repeats, which a map would hide.
pub(super) fn members(text: &str) -> Result<Vec<Member<'_>>> {
    ensure!(text.starts_with('{'), "{} is not an object", show(text));
    let strict = Strict::of(text);
    let pairs = serde_json::Deserializer::from_str(&strict.copy).deserialize_map(Pairs)?;
    let mut members = Vec::with_capacity(pairs.len());
    for (key, value) in pairs {
        members.push((label(strict.restore(key))?, strict.restore(value)));
    }
    Ok(members)
}

pub(super) fn get<'a>(members: &[Member<'a>], key: &str) -> Option<&'a str> {
    members.iter().find(|(found, _)| found == key).map(|&(_, value)| value)
}

struct Pairs;

impl<'a> Visitor<'a> for Pairs {
    type Value = Vec<(&'a RawValue, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<Self::Value, M::Error> {
        let mut pairs = vec![];
        while let Some(pair) = object.next_entry()? {
            pairs.push(pair);
        }
        Ok(pairs)
    }
}

/// A string as it is written but for its quotes and the spaces just within them, or any other value.
pub(super) fn unquoted(value: &str) -> &str {
    value.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(value).trim_ascii()
}

/// `null` is NaN, as pandas and JavaScript write it.
pub(super) fn number(value: &str) -> Result<f64> {
    match value {
        "null" => Ok(f64::NAN),
        _ => fast_float2::parse(value).map_err(|_| anyhow!("{} is not a number", show(value))),
    }
}

/// A string's text, or any other value as it is written.
pub(super) fn label(value: &str) -> Result<Cow<'_, str>> {
    if !(value.starts_with('"') && value.contains('\\')) {
        return Ok(unquoted(value).into());
    }
    let text: String =
        serde_json::from_str(value).map_err(|_| anyhow!("{} is not valid Unicode", show(value)))?;
    Ok(text.trim_ascii().to_owned().into())
}
