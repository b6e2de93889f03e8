//! Puts the library's refusals in the words of the command line.

use anyhow::anyhow;

/// What the library says, less its quotes, and what stands for it here. Of those that start at the
/// same word, the first applies.
const WORDINGS: &[(&str, &str)] = &[
    // These only look like options or arrays.
    ("an objectness", "an objectness"),
    ("bins a side", "bins a side"),
    ("its logits", "its logits"),
    ("each level of head", "each level of the head"),
    // Advice that differs here.
    ("follow the classes", "follow the classes, or --no-check if the head is only unusual"),
    (
        "encoding, layout and quantization",
        "--encoding, --layout and --quantization, or pass --no-check if the head is only unusual",
    ),
    (
        "arrays: pass one pair for all, or one for each of head's and then of scores'",
        "files: pass it once for all, or once for each of the head's and then of --scores",
    ),
    ("pass levels in a list", "the head is flat, so its scores must be too"),
    ("box_format=xywh", "--box-format xywh (for CSV, with --box-columns)"),
    ("y1 <= y2", "y1 <= y2 (--box-columns can swap them)"),
    // Options.
    ("bins", "--bins"),
    ("box_format", "--box-format"),
    ("cell_offset", "--cell-offset"),
    ("classes has", "--classes has"),
    ("encoding", "--encoding"),
    ("image_size", "--image-size"),
    ("layout=", "--layout "),
    ("layout", "--layout"),
    ("logits", "--logits"),
    ("max_output", "--max-output"),
    ("num_classes", "--num-classes"),
    ("objectness", "--objectness"),
    ("overlap probiou is for rotated boxes", "--overlap probiou needs --angle and rotated boxes"),
    ("quantization", "--quantization"),
    ("score_threshold", "--score-threshold"),
    ("strides", "--strides"),
];

/// Names the input in place of the operator, and flags in place of options.
pub(crate) fn reworded(error: &rifflebox::Error, input_name: &str) -> anyhow::Error {
    reworded_with_files(error, input_name, &[])
}

/// `files` pairs what the library says of an array with the same words about its file. A message
/// that starts with one of them needs no `input_name`.
pub(crate) fn reworded_with_files(
    error: &rifflebox::Error,
    input_name: &str,
    files: &[(String, String)],
) -> anyhow::Error {
    let message = error.to_string().replace('"', "");
    let cause = message.split_once(": ").map_or(&*message, |(_operator, cause)| cause);
    let wordings = files.iter().map(|(array, file)| (array.as_str(), file.as_str()));
    let text =
        replace_phrases(cause, &wordings.chain(WORDINGS.iter().copied()).collect::<Vec<_>>());
    match files.iter().any(|(array, _)| cause.starts_with(array)) {
        true => anyhow!(text),
        false => anyhow!("{input_name}: {text}"),
    }
}

/// One pass, so that a file named `logits.npy` is not then taken for an option.
fn replace_phrases(mut rest: &str, wordings: &[(&str, &str)]) -> String {
    let mut text = String::new();
    while let Some(word) = rest.split_inclusive(' ').next() {
        let found = wordings.iter().find(|(phrase, _)| rest.starts_with(phrase));
        let &(old, new) = found.unwrap_or(&(word, word));
        text += new;
        rest = &rest[old.len()..];
    }
    text
}
