//! Devices, buffers and imported functions.

mod buffers;
mod functions;
