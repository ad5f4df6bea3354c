//! Tells a plugin from every other file, and says what the other file is.

use semver::Version;
use wasmtime::component::Component;

use crate::error::{Error, Result};
use crate::plugin::contract::{Kind, VERSION};
use crate::text::{one_line, some_of};

const MAGIC: &[u8] = b"\0asm";
const BUILD_HINT: &str = "a plugin is the .wasm file that `ralph plugin build` writes";

pub fn header(bytes: &[u8]) -> Result<()> {
    let refuse = |what: &str, hint| Err(Error::new(what).hint(hint));
    match bytes.strip_prefix(MAGIC) {
        Some([_, _, 1, 0, _, ..]) => Ok(()),
        Some([_, _, 1, 0]) => refuse("is a component that holds and exports nothing", BUILD_HINT),
        Some([_, _, 0, 0, ..]) => refuse(
            "is a core WebAssembly module, not a component",
            "build it for wasm32-wasip2, as `ralph plugin build` does",
        ),
        _ if bytes.is_empty() => refuse("is an empty file", BUILD_HINT),
        Some(_) => Err(damaged("its header is not valid")),
        None if MAGIC.starts_with(bytes) => Err(damaged("it ends within its header")),
        None if is_library(bytes) => refuse(
            "is native code, not a WebAssembly component",
            "if you trust it to run without a sandbox, pass --native",
        ),
        None if str::from_utf8(bytes).is_ok() => {
            refuse("is a text file, not a WebAssembly component", BUILD_HINT)
        }
        None => refuse("is not a WebAssembly component", BUILD_HINT),
    }
}

/// ELF, or Mach-O for one architecture or several.
pub fn is_library(bytes: &[u8]) -> bool {
    [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"]
        .iter()
        .any(|magic| bytes.starts_with(*magic))
}

pub fn damaged(why: &str) -> Error {
    Error::new(format!("is truncated or damaged: {why}")).hint("build or download it again")
}

/// The kind of plugin, and the names of the interfaces that it exports.
pub fn world(component: &Component) -> Result<(Kind, Vec<String>)> {
    let shape = component.component_type();
    let engine = component.engine();
    let exports: Vec<&str> = shape.exports(engine).map(|(name, _)| name).collect();
    let names = exports.iter().copied().chain(shape.imports(engine).map(|(name, _)| name));
    for name in names {
        if let Some(interface) = name.strip_prefix("ralph:plugin/") {
            contract_version(interface.split_once('@').unwrap_or_default().1)?;
        }
    }
    let exported = |kind: Kind| {
        let prefix = format!("ralph:plugin/{kind}@");
        exports.iter().find(|name| name.starts_with(&prefix)).map(|name| (kind, name.to_string()))
    };
    let worlds: Vec<String> = Kind::all().map(|kind| format!("{kind}-plugin")).collect();
    let hint = format!("a plugin exports one world of ralph:plugin: {}", worlds.join(" or "));
    let what = match Kind::all().filter_map(exported).collect::<Vec<_>>().as_slice() {
        [(kind, name)] => return Ok((*kind, vec![name.clone()])),
        [(Kind::Tracker, tracker), (Kind::Forge, forge)] => {
            return Ok((Kind::Forge, vec![tracker.clone(), forge.clone()]));
        }
        [(one, _), (other, _), ..] => {
            format!("is both {} and {}", one.with_article(), other.with_article())
        }
        _ if exports.is_empty() => {
            return Err(Error::new("is a component of another world: it exports nothing")
                .hint(hint)
                .hint("in Rust, call the macro of its kind once, such as `export_adapter!`"));
        }
        _ => format!(
            "is a component of another world: it exports {}",
            one_line(&some_of(&exports), 200)
        ),
    };
    Err(Error::new(what).hint(hint))
}

fn contract_version(text: &str) -> Result<()> {
    let refuse = |age: &str, hint| {
        let wanted = if text.is_empty() { "no version" } else { text };
        let what =
            format!("is for {age} contract (ralph:plugin {wanted}); this ralph has {VERSION}");
        Err(Error::new(what).hint(hint))
    };
    match Version::parse(text) {
        Ok(version) if (version.major, version.minor) > (VERSION.major, VERSION.minor) => {
            refuse("a newer", "upgrade ralph, or use an older release of the plugin")
        }
        Ok(version) if version.major == VERSION.major && version.pre.is_empty() => Ok(()),
        _ => refuse("an older", "upgrade the plugin, or build it against this ralph's plugin.wit"),
    }
}
