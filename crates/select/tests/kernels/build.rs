//! Compiles the tests' kernels, as a user's crate would.

fn main() {
    lanework_build::Library::new("select_test_kernels").source("kernels.cu").build();
}
