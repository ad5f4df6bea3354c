//! Tests of the built program, with real git, real processes and real components.

mod adapters;
mod authoring;
mod claims;
mod config;
mod decompose;
mod doctor;
mod finish;
mod generated;
mod init;
mod lint;
mod oracle;
mod parallel;
mod planning;
mod plugin_conformance;
mod plugin_dist;
mod plugin_limits;
mod plugin_pins;
mod plugin_store;
mod plugins_native;
mod recovery;
mod run;
mod steering;
mod support;
mod survival;
mod task;
mod views;
