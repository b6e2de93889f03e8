//! The flags that name columns.

use clap::Args;

use crate::formats::names::simplify;

#[derive(Args, Clone)]
#[command(next_help_heading = "Columns or JSON keys (numbered from 1 in a table without a header)")]
pub(crate) struct ColumnArguments {
    /// The columns of the box in the order of --box-format, or the one that holds it as a list
    #[arg(long, value_name = "A,B,C,D,...", value_delimiter = ',')]
    pub(in crate::formats) box_columns: Vec<String>,

    /// The column of scores
    #[arg(long, value_name = "NAME")]
    pub(in crate::formats) score_column: Option<String>,

    /// The column that tells images apart; repeat the flag if several do so together
    #[arg(long, value_name = "NAME")]
    pub(in crate::formats) image_column: Vec<String>,

    /// The column that tells classes apart; repeat the flag if several do so together
    #[arg(long, value_name = "NAME")]
    pub(in crate::formats) class_column: Vec<String>,

    /// Pass this column or key through unread and unchanged; may be repeated
    #[arg(long, value_name = "NAME", visible_alias = "ignore-key")]
    pub(in crate::formats) ignore_column: Vec<String>,
}

impl ColumnArguments {
    pub(in crate::formats) fn names(&self) -> impl Iterator<Item = &String> {
        let labels = self.image_column.iter().chain(&self.class_column);
        self.box_columns.iter().chain(&self.score_column).chain(labels).chain(&self.ignore_column)
    }

    pub(in crate::formats) fn mentions(&self, name: &str) -> bool {
        self.names().any(|mentioned| simplify(mentioned) == simplify(name))
    }

    /// Whether the box's columns are given by number.
    pub(in crate::formats) fn are_numbers(&self) -> bool {
        !self.box_columns.is_empty() && self.box_columns.iter().all(|it| it.parse::<u32>().is_ok())
    }
}
