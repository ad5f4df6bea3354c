//! `ralph decompose`.

use std::path::Path;

use super::flags::AgentFlags;
use crate::config::{Config, Overrides, project_root, slug};
use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::material::{self, Material, Notice};
use crate::plan::{self, Proposal, archive};
use crate::plugin::Plugins;
use crate::record::WorkSpec;
use crate::runner::Launch;
use crate::text::shown_path;
use crate::ui::say;
use crate::work::decomposition::{FILE_NAME, Tree};
use crate::{files, input, prompts, setup};

const MAX_OUTLINE_LINES: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Addresses, folders, files and text, in any mix. With none, continue decomp.json
    #[arg(value_name = "INPUT")]
    inputs: Vec<String>,
    /// The decomposition's name, which its launcher and the plan's branch are named after
    #[arg(long)]
    name: Option<String>,
    /// Archive an unfinished decomp.json, and begin again
    #[arg(long, requires = "inputs")]
    reset: bool,
    #[command(flatten)]
    flags: AgentFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let root = project_root()?;
    let json = args.flags.json;
    let mut name = String::new();
    let exit = super::running::run(&root, json, || {
        let flags = args.flags.over(Overrides::default());
        let config = Config::load(&root, &flags)?;
        let worker = config.agents(&Plugins::open(&config.plugins)?)?.remove(0);
        let (tree, is_new) = tree_for(&root, &args)?;
        name = slug(args.name.as_ref().or(tree.name.as_ref()).unwrap_or(&tree.feature_name));
        if !args.inputs.is_empty() && (is_new || Material::load(&root, &name)?.is_empty()) {
            worker.ensure_usable(&root, crate::plugin::contract::Access::ReadOnly)?;
            Material::gather(&args.inputs, &mut show)?.store(&root, &name)?;
        }
        if is_new {
            begin(&root, tree, &name)?;
        }
        let loop_name = slug(&format!("decompose-{name}"));
        let model = worker.model.as_deref().unwrap_or("default");
        let arguments = [
            format!("--name={name}"),
            format!("--agent={}", worker.name),
            format!("--model={model}"),
        ];
        setup::write_launcher(
            &root,
            &loop_name,
            &[&["decompose".to_owned()], &arguments[..]].concat(),
        )?;
        let prompt = crate::paths::prompt_path(&root, &loop_name);
        if !prompt.exists() {
            files::write_atomically(&prompt, prompts::SPLITTING_INSTRUCTIONS.as_bytes())?;
        }
        let job = WorkSpec::Decomposition { name: name.clone() };
        let flags = Overrides { name: Some(loop_name), ..flags };
        Ok(Launch { resume: Some(!is_new), ..Launch::new(&root, job, flags) })
    })?;
    if exit == Exit::Done { emit(&root, &name, json) } else { Ok(exit) }
}

fn show(notice: Notice) {
    match notice {
        Notice::Reading(what) => say::note(&format!("Reading {what}")),
        Notice::Skipped(why) => say::warning(&why),
    }
}

/// The tree to work on, and whether it is a new one.
fn tree_for(root: &Path, args: &Args) -> Result<(Tree, bool)> {
    let path = root.join(FILE_NAME);
    let existing = (path.exists() && !args.reset).then(|| Tree::parse(&input::read_bytes(&path)?));
    let digest = files::sha256(args.inputs.join("\0").as_bytes());
    match (existing.transpose()?, args.inputs.first()) {
        (Some(tree), None) => Ok((tree, false)),
        (None, None) => Err(Error::new("there is nothing to decompose").hint(
            "give addresses, folders, files or text: ralph decompose https://example.com/docs",
        )),
        (Some(tree), _) if tree.completed_at.is_none() && !tree.nodes.is_empty() => {
            if tree.inputs.as_ref().is_some_and(|inputs| *inputs != digest) {
                return Err(Error::new(format!(
                    "{FILE_NAME} is unfinished, and came from other inputs"
                ))
                .hint("give no input to continue it, or archive it with --reset"));
            }
            Ok((tree, false))
        }
        (_, Some(first)) => {
            let urls = args.inputs.iter().filter_map(|given| material::as_url(given));
            let urls = urls.map(|url| material::without_password(&url)).collect();
            Ok((Tree::new(args.name.clone().unwrap_or_else(|| subject(first)), urls, digest), true))
        }
    }
}

/// A name for what an input is about.
fn subject(given: &str) -> String {
    match (material::as_url(given), material::named_path(given)) {
        (Some(url), _) => format!("{} {}", url.host_str().unwrap_or_default(), url.path()),
        (_, Some(path)) => path.file_stem().unwrap_or_default().to_string_lossy().into(),
        _ => crate::text::one_line(given, 48),
    }
}

fn begin(root: &Path, mut tree: Tree, name: &str) -> Result<()> {
    let path = root.join(FILE_NAME);
    if let Some(former) = files::read_optional(&path)? {
        let folder = archive::store(root, "decomposition", &[(FILE_NAME, &former)])?;
        say::note(&format!("Archived the former {FILE_NAME} in {}", shown_path(&folder)));
    }
    tree.name = Some(name.to_owned());
    files::write_atomically(&path, &tree.to_bytes())
}

/// Writes the plan of a finished tree, once.
pub fn emit(root: &Path, name: &str, json: bool) -> Result<Exit> {
    let path = Checkout::open(root)?.root.join(FILE_NAME);
    let mut tree = Tree::parse(&input::read_bytes(&path)?)?;
    if tree.completed_at.is_some() && plan::find_json(root).is_some() {
        say::note(&format!("{FILE_NAME} is finished, and its plan was written before."));
        return Ok(Exit::Done);
    }
    let proposal = Proposal::read(tree.as_plan(), name).map_err(|faults| {
        Error::new(format!("the stories of {FILE_NAME} make no valid plan: {}", faults.join("; ")))
            .hint("fix them there, then run `ralph decompose` again")
    })?;
    if !json {
        let outline = tree.outline(None);
        say::data(&format!("\n{}", tree.feature_name));
        outline.iter().take(MAX_OUTLINE_LINES).for_each(|line| say::data(line));
        if let more @ 1.. = outline.len().saturating_sub(MAX_OUTLINE_LINES) {
            say::data(&format!("and {more} more"));
        }
    }
    super::plan::adopt(root, &proposal)?;
    tree.completed_at = Some(jiff::Timestamp::now().to_string());
    files::write_atomically(&path, &tree.to_bytes()).map(|()| Exit::Done)
}
