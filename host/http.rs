//! The settings that all of ralph's HTTP requests share.

use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// Trusts the system's certificates, as git and curl do, so that a company's own authority counts.
pub fn config() -> ConfigBuilder<AgentScope> {
    ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")))
}
