//! Puts the library's refusals in the words of the command line.

use anyhow::anyhow;

/// What the library says of its options, and what stands for it here. They apply in this order.
const WORDINGS: [(&str, &str); 9] = [
    (r#"layout="channels_last""#, "--layout channels_last"),
    (r#"layout="channels_first""#, "--layout channels_first"),
    ("layout and objectness", "--layout and --objectness"),
    ("follow the classes", "follow the classes, or --no-check if the head is only unusual"),
    ("num_classes", "--num-classes"),
    ("max_output", "--max-output"),
    (r#"box_format="xywh""#, "--box-format xywh (for CSV, with --box-columns)"),
    ("y1 <= y2", "y1 <= y2 (--box-columns can swap them)"),
    ("box_format", "--box-format"),
];

/// Names the input in place of the operator, and flags in place of options.
pub(crate) fn reworded(error: &rifflebox::Error, input_name: &str) -> anyhow::Error {
    let message = error.to_string();
    let cause = message.split_once(": ").map_or(&*message, |(_operator, cause)| cause);
    let reword = |text: String, (option, flag): &(&str, &str)| text.replace(option, flag);
    anyhow!("{input_name}: {}", WORDINGS.iter().fold(cause.to_owned(), reword))
}
