//! The keys of a file's records, which serve as its columns.
//!
//! An object within a record may hold labels, as QuPath's `classification` does. So it is opened,
//! and its keys go by names such as `classification.name`.

use anyhow::{Result, ensure};
use foldhash::HashMap;

use super::values::{self, Member};
use crate::formats::copies::Kind;
use crate::formats::table::ColumnArguments;

/// Every record is given room for every key.
const MOST_KEYS: usize = 1000;
/// An object under a longer name is not opened, which also limits how deep they are followed.
const LONGEST_PREFIX: usize = 100;

#[derive(Default)]
pub(super) struct Keys {
    /// In the order of their columns.
    pub(super) names: Vec<String>,
    columns: HashMap<String, usize>,
    /// For each key that has held an object.
    is_opened: HashMap<String, bool>,
}

impl Keys {
    pub(super) fn add(&mut self, key: &str) -> Result<()> {
        if !self.columns.contains_key(key) {
            ensure!(
                self.names.len() < MOST_KEYS,
                "the records have over {MOST_KEYS} different keys \
                 (if one object holds most of them, name it with --ignore-key)"
            );
            self.columns.insert(key.to_owned(), self.names.len());
            self.names.push(key.to_owned());
        }
        Ok(())
    }

    /// Adds a record's keys, and those of the objects within it.
    pub(super) fn add_nested(&mut self, members: &[Member], named: &ColumnArguments) -> Result<()> {
        for (key, value) in members {
            if value.starts_with('{') && self.opens(key, named) {
                self.add_nested(&prefixed_members(key, value)?, named)?;
            } else {
                self.add(key)?;
            }
        }
        Ok(())
    }

    /// Geometry, such as a mask, stays whole. So does an object that a flag names.
    fn opens(&mut self, key: &str, named: &ColumnArguments) -> bool {
        if let Some(&is_opened) = self.is_opened.get(key) {
            return is_opened;
        }
        let opens =
            key.len() <= LONGEST_PREFIX && Kind::of(key) == Kind::Unknown && !named.mentions(key);
        self.is_opened.insert(key.to_owned(), opens);
        opens
    }

    /// Passes to `put` the column and the value of each of a record's keys that was added.
    pub(super) fn distribute<'a>(
        &self,
        members: &[Member<'a>],
        put: &mut impl FnMut(usize, &'a str) -> Result<()>,
    ) -> Result<()> {
        for &(ref key, value) in members {
            if value.starts_with('{') && self.is_opened.get(&**key) == Some(&true) {
                self.distribute(&prefixed_members(key, value)?, put)?;
            } else if let Some(&column) = self.columns.get(&**key) {
                put(column, value)?;
            }
        }
        Ok(())
    }
}

fn prefixed_members<'a>(prefix: &str, object: &'a str) -> Result<Vec<Member<'a>>> {
    let members = values::members(object)?.into_iter();
    Ok(members.map(|(key, value)| ([prefix, &key].join(".").into(), value)).collect())
}
