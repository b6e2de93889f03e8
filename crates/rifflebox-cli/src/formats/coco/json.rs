//! Cuts JSON, as Python writes it, into values that stay text.
//!
//! Python has bare words for NaN and infinity, which serde_json refuses. So that reads a copy with
//! empty objects in their place, and each value is taken from the same place in the original.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Deserializer};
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
        for (word, stand_in) in STAND_INS {
            if copy.contains(word) {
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

pub(super) const KEYS_READ: [&str; 4] = ["image_id", "category_id", "bbox", "score"];

/// The keys of a detection that are read.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub(super) struct Record<T> {
    #[serde(default, deserialize_with = "present")]
    pub(super) image_id: Option<T>,
    #[serde(default, deserialize_with = "present")]
    pub(super) category_id: Option<T>,
    #[serde(default, deserialize_with = "present")]
    pub(super) bbox: Option<T>,
    #[serde(default, deserialize_with = "present")]
    pub(super) score: Option<T>,
}

/// Tells a key whose value is `null` from a missing one, which `Option` alone does not.
fn present<'a, T: Deserialize<'a>, D: Deserializer<'a>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

pub(super) fn record(text: &str) -> Result<Record<&str>> {
    ensure!(text.starts_with('{'), "{} is not an object", show(text));
    let strict = Strict::of(text);
    let Record { image_id, category_id, bbox, score } =
        serde_json::from_str(&strict.copy).map_err(|cause| anyhow!("{cause} of the record"))?;
    let [image_id, category_id, bbox, score] =
        [image_id, category_id, bbox, score].map(|value| Some(strict.restore(value?)));
    Ok(Record { image_id, category_id, bbox, score })
}

/// Every key of an object, with its value.
pub(super) fn members(text: &str) -> Result<Vec<(String, &str)>> {
    let strict = Strict::of(text);
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(&strict.copy)?;
    Ok(members.into_iter().map(|(key, value)| (key, strict.restore(value))).collect())
}

/// `null` is NaN, as pandas and JavaScript write it. A number may be in quotes.
pub(super) fn number(value: &str) -> Result<f64> {
    match value.trim_matches('"') {
        "null" => Ok(f64::NAN),
        text => text.parse().map_err(|_| anyhow!("{} is not a number", show(text))),
    }
}

/// A string's text, or any other value as it is written.
pub(super) fn label(value: &str) -> Result<Cow<'_, str>> {
    if !value.starts_with('"') {
        return Ok(value.into());
    }
    serde_json::from_str(value).map_err(|_| anyhow!("{} is not valid Unicode", show(value)))
}
