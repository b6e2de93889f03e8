//! Not written yet.

pub(super) unsafe fn choose(_plan: &super::Pairs) -> crate::Result<()> {
    todo!()
}
