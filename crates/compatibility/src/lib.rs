//! What users wrote against each release, which must still compile and run. A release's folder is edited only for a break
//! that `CHANGELOG.md` records.

mod release_0_1;
