//! Not written yet.

pub(super) unsafe fn place(_plan: &super::Placement<'_>, _check: bool) -> crate::Result<()> {
    todo!()
}
