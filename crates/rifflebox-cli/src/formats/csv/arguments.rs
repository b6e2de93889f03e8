//! The flags that name columns.

use clap::Args;

use crate::formats::names::simplify;

#[derive(Args)]
#[command(next_help_heading = "CSV columns with other names")]
pub(crate) struct ColumnArguments {
    /// The columns of the box, in the order of --box-format
    #[arg(long, value_name = "A,B,C,D,...", value_delimiter = ',')]
    pub(super) box_columns: Vec<String>,

    /// The column of scores
    #[arg(long, value_name = "NAME")]
    pub(super) score_column: Option<String>,

    /// The column that tells images apart; repeat the flag if several do so together
    #[arg(long, value_name = "NAME")]
    pub(super) image_column: Vec<String>,

    /// The column that tells classes apart; repeat the flag if several do so together
    #[arg(long, value_name = "NAME")]
    pub(super) class_column: Vec<String>,

    /// Pass this column, or key of COCO results, through unread and unchanged; may be repeated
    #[arg(long, value_name = "NAME", visible_alias = "ignore-key")]
    pub(in crate::formats) ignore_column: Vec<String>,
}

impl ColumnArguments {
    pub(crate) fn reads_any(&self) -> bool {
        self.names_to_read().next().is_some()
    }

    pub(super) fn mentions(&self, name: &str) -> bool {
        self.names_to_read()
            .chain(&self.ignore_column)
            .any(|mentioned| simplify(mentioned) == simplify(name))
    }

    fn names_to_read(&self) -> impl Iterator<Item = &String> {
        let labels = self.image_column.iter().chain(&self.class_column);
        self.box_columns.iter().chain(&self.score_column).chain(labels)
    }
}
