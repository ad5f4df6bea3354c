//! A Kubernetes Job for one worker, made and deleted through the user's `kubectl`.

use std::hash::{BuildHasher, RandomState};
use std::io::PipeWriter;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use crate::config::Kubernetes;
use crate::error::{Context, Error, Result};
use crate::process::{self, CancelToken, Piped, Spec};
use crate::record::span;
use crate::secrets::mask;
use crate::text::one_line;

const KUBECTL_TIMEOUT: Duration = Duration::from_secs(30);

/// `kubectl attach` loses early output, so the worker is started with `kubectl exec`.
const WORKER: &str = "echo $$ > /tmp/ralph-worker.pid && exec ralph worker";
/// The pod's own process. It ends with the worker, or if none comes, and the cluster then deletes
/// the Job even if this machine is gone.
const HOLD: &str = "trap exit TERM; waited=0
until [ -s /tmp/ralph-worker.pid ] || [ $waited = 120 ]; do sleep 1; waited=$((waited + 1)); done
while kill -0 \"$(cat /tmp/ralph-worker.pid)\"; do sleep 1; done";
/// Runs its arguments once its input closes, which it also does when ralph is killed.
const WHEN_CLOSED: &str = "trap '' TERM; exec >/dev/null 2>&1; read -r _; exec \"$@\"";

/// Why a container waits, where waiting longer would not help.
const FATAL_REASONS: [&str; 5] = [
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// Dropping it deletes the Job.
pub struct Job {
    name: String,
    kubectl: Spec,
    deleter: Option<(Piped, PipeWriter)>,
}

impl Job {
    /// Returns once its pod runs.
    pub fn create(
        settings: &Kubernetes,
        directory: &Path,
        timeout: Duration,
        cancel: &CancelToken,
    ) -> Result<Self> {
        let name = format!("ralph-{:016x}", RandomState::new().hash_one(std::process::id()));
        let kubectl = Spec::new("kubectl", directory)
            .args(settings.context.iter().map(|context| format!("--context={context}")))
            .args(settings.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
        let deleter = Spec::shell(WHEN_CLOSED, directory)
            .args(["sh", "kubectl"])
            .args(&kubectl.args)
            .args(["delete", "job", &name, "--ignore-not-found", "--wait=false"]);
        let (process, input, ..) = Piped::start(&deleter).context(|| "cannot start a shell")?;
        let job = Self { name, kubectl, deleter: Some((process, input)) };
        let create = job.kubectl.clone().args(["create", "--filename=-"]);
        // Not cancelled, or the Job could come into being after it was deleted.
        run(create.stdin(manifest(&job.name, settings).to_string()), &CancelToken::default())?;
        job.wait_for_pod(timeout, cancel).map(|()| job)
    }

    pub fn worker_command(&self) -> Spec {
        let job = format!("job/{}", self.name);
        let exec = ["exec", "--stdin", &job, "--container=worker", "--", "/bin/sh", "-c", WORKER];
        self.kubectl.clone().args(exec)
    }

    fn wait_for_pod(&self, timeout: Duration, cancel: &CancelToken) -> Result<()> {
        let began = Instant::now();
        let selector = format!("--selector=job-name={}", self.name);
        let list = self.kubectl.clone().args(["get", "pods", &selector, "--output=json"]);
        let mut was_there = false;
        loop {
            let listed: Value = serde_json::from_slice(&run(list.clone(), cancel)?)
                .context(|| "cannot read what `kubectl get pods` printed")?;
            let status = &listed["items"][0]["status"];
            let state = &status["containerStatuses"][0]["state"];
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let unmet = conditions.find(|condition| condition["status"] == "False");
            let told = state.get("waiting").or(state.get("terminated")).or(unmet);
            let field = |name| told.and_then(|told| told[name].as_str()).unwrap_or_default();
            let has_failed = FATAL_REASONS.contains(&field("reason"));
            let problem = match status["phase"].as_str() {
                Some("Running") => return Ok(()),
                Some("Failed" | "Succeeded") => "its pod has ended".into(),
                None if was_there => "its pod has ended or was deleted".into(),
                _ if has_failed => "its pod cannot start".into(),
                _ if began.elapsed() > timeout => {
                    format!("no pod of it ran within {}", span(timeout.as_secs_f64()))
                }
                // The first looks come quickly, and the later ones spare the cluster.
                _ if cancel.sleep((began.elapsed() / 10).max(Duration::from_millis(500))) => {
                    was_there |= !status.is_null();
                    continue;
                }
                _ => "it was stopped".into(),
            };
            let why = one_line(&format!("{} {}", field("reason"), field("message")), 300);
            let message = format!("Job {}: {problem}: {why}", self.name);
            return Err(Error::new(message.trim_end_matches([':', ' ']))
                .hint("`kubectl get events` tells what the cluster did"));
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some((process, input)) = self.deleter.take() {
            drop(input);
            process.end(KUBECTL_TIMEOUT);
        }
    }
}

fn run(kubectl: Spec, cancel: &CancelToken) -> Result<Vec<u8>> {
    let ran = process::capture(&kubectl.timeout(KUBECTL_TIMEOUT), cancel, 4 << 20)
        .context(|| "cannot run kubectl")?;
    if ran.ending.success() {
        return Ok(ran.stdout);
    }
    let said = one_line(&mask(&String::from_utf8_lossy(&ran.stderr)), 400);
    Err(Error::new(format!("kubectl {}: {said}", ran.ending)))
}

fn manifest(name: &str, settings: &Kubernetes) -> Value {
    let amounts = [("cpu", &settings.cpu), ("memory", &settings.memory)].into_iter();
    let amounts: Map<String, Value> =
        amounts.filter_map(|(kind, amount)| Some((kind.into(), amount.clone()?.into()))).collect();
    let secrets = settings.secret.iter().map(|name| json!({ "secretRef": { "name": name } }));
    let labels = json!({ "app.kubernetes.io/name": "ralph-worker" });
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": name, "labels": labels },
        "spec": {
            // The coordinator is the one that tries again.
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": 0,
            "template": {
                "metadata": { "labels": labels },
                "spec": {
                    "restartPolicy": "Never",
                    "automountServiceAccountToken": false,
                    "enableServiceLinks": false,
                    "containers": [{
                        "name": "worker",
                        "image": settings.image,
                        // Kubernetes reads `$$` as `$`, and `$(NAME)` as a variable of its own.
                        "command": ["/bin/sh", "-c", HOLD.replace('$', "$$")],
                        "envFrom": Vec::from_iter(secrets),
                        "resources": { "requests": amounts, "limits": amounts },
                    }],
                },
            },
        },
    })
}
