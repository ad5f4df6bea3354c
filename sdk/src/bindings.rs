//! The types and glue generated from the WIT contract.

#![allow(missing_docs, clippy::undocumented_unsafe_blocks)]

macro_rules! generate {
    ($path:tt, $types:tt, $log:tt) => {
        pub mod adapter {
            wit_bindgen::generate!({
                path: $path,
                world: "adapter-plugin",
                pub_export_macro: true,
                export_macro_name: "export_adapter_world",
                default_bindings_module: "ralph_plugin_sdk::bindings::adapter",
                additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
                generate_unused_types: true,
            });
        }

        pub mod verifier {
            wit_bindgen::generate!({
                path: $path,
                world: "verifier-plugin",
                pub_export_macro: true,
                export_macro_name: "export_verifier_world",
                default_bindings_module: "ralph_plugin_sdk::bindings::verifier",
                additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
                with: {
                    $types: crate::bindings::adapter::ralph::plugin::types,
                    $log: crate::bindings::adapter::ralph::plugin::log,
                },
            });
        }
    };
}

#[cfg(not(feature = "contract-1.1"))]
generate!("wit/1.0", "ralph:plugin/types@1.0.0", "ralph:plugin/log@1.0.0");
#[cfg(feature = "contract-1.1")]
generate!("wit", "ralph:plugin/types@1.1.0", "ralph:plugin/log@1.1.0");

#[cfg(feature = "contract-1.1")]
pub mod plan_format {
    wit_bindgen::generate!({
        path: "wit",
        world: "plan-format-plugin",
        pub_export_macro: true,
        export_macro_name: "export_plan_format_world",
        default_bindings_module: "ralph_plugin_sdk::bindings::plan_format",
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
        with: {
            "ralph:plugin/types@1.1.0": crate::bindings::adapter::ralph::plugin::types,
            "ralph:plugin/log@1.1.0": crate::bindings::adapter::ralph::plugin::log,
        },
    });
}

#[cfg(feature = "contract-1.1")]
pub mod tracker {
    wit_bindgen::generate!({
        path: "wit",
        world: "tracker-plugin",
        pub_export_macro: true,
        export_macro_name: "export_tracker_world",
        default_bindings_module: "ralph_plugin_sdk::bindings::tracker",
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
        generate_unused_types: true,
        with: {
            "ralph:plugin/types@1.1.0": crate::bindings::adapter::ralph::plugin::types,
            "ralph:plugin/log@1.1.0": crate::bindings::adapter::ralph::plugin::log,
            "ralph:plugin/process@1.1.0": crate::bindings::verifier::ralph::plugin::process,
        },
    });
}

/// Only what a forge exports beyond a tracker, since an export can be generated just once.
#[cfg(feature = "contract-1.1")]
pub mod forge {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package ralph:sdk; world beyond-tracker { export ralph:plugin/forge@1.1.0; }",
        world: "ralph:sdk/beyond-tracker",
        pub_export_macro: true,
        export_macro_name: "export_forge_world",
        default_bindings_module: "ralph_plugin_sdk::bindings::forge",
        with: {
            "ralph:plugin/types@1.1.0": crate::bindings::adapter::ralph::plugin::types,
            "ralph:plugin/remote@1.1.0": crate::bindings::tracker::ralph::plugin::remote,
            "ralph:plugin/forge@1.1.0": generate,
        },
    });
}
