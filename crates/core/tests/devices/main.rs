//! Devices, buffers and imported functions.

mod buffers;
mod copies;
mod functions;
mod sources;
