//! Not written yet.

pub(super) unsafe fn search(_plan: &super::plan::Search) -> crate::Result<()> {
    todo!()
}
