//! Tests of building kernels, for the device and for the host.

mod cc;
mod portable;
mod prebuilt;
