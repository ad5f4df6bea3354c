//! plugins_native
