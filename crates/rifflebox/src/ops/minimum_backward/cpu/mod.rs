//! Not written yet.

pub(super) unsafe fn route(_plan: &super::plan::Pass) -> crate::Result<()> {
    todo!()
}
