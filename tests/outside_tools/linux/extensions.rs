//! The extensions that the device has, for execution and for detection.
