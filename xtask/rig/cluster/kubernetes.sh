#!/bin/bash
# Starts a Kubernetes of one node, and then the trial. ralph gets a network of its own, whose link to
# the cluster can be cut.
set -euo pipefail
: "${RIG:?namespaces.py starts this}"

# As the real root, the kubelet would change settings of the whole machine.
read -r _ outer_id _ </proc/self/uid_map
[ "$outer_id" -ne 0 ] || { echo 'this must run in a user namespace' >&2; exit 1; }

python3 "$RIG/scripts/image.py"
hostname node
for folder in /run /var/log /var/lib /opt; do mount -t tmpfs tmpfs "$folder"; done
mount --make-rshared /
ip link set lo up
ip link add node0 type veth peer name node1
ip address add 10.99.0.1/24 dev node0
ip link set node0 up
ip link set node1 up
ip netns add coordinator
ip link add link1 type veth peer name eth0 netns coordinator
ip address add 10.98.1.1/24 dev link1
ip link set link1 up
ip -n coordinator address add 10.98.1.2/24 dev eth0
ip -n coordinator link set eth0 up

openssl genrsa -out accounts.key 2048 2>/dev/null
echo 'dummy-token,admin,1,system:masters' >tokens.csv
touch resolv.conf
mkdir cni .kube
cat >.kube/config <<END
apiVersion: v1
kind: Config
current-context: trial
contexts: [{name: trial, context: {cluster: trial, user: admin}}]
clusters: [{name: trial, cluster: {server: "https://10.98.1.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: dummy-token}}]
END
cat >cni/10.conflist <<END
{"cniVersion": "0.4.0", "name": "pods",
 "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.99.1.0/24"}}]}
END
cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/worker:1"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
cni = { bin_dir = "$RIG/installed/debian/usr/lib/cni", conf_dir = "$PWD/cni" }
END
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
address: 10.99.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
resolvConf: $PWD/resolv.conf
volumePluginDir: $PWD/volumes
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
END

start() { "$@" >"$1.log" 2>&1 & }
retry() {
  for _ in $(seq 180); do "$@" >/dev/null 2>&1 && return; sleep 1; done
  "$@"
}

start etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 \
  --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380
start containerd --config containerd.toml
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --bind-address 10.98.1.1 \
  --advertise-address 10.99.0.1 --service-cluster-ip-range 10.99.2.0/24 --token-auth-file tokens.csv \
  --authorization-mode RBAC --service-account-issuer https://issuer.invalid \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --kubelet-preferred-address-types InternalIP
retry kubectl get --raw /readyz
retry ctr --namespace k8s.io images import image.tar
start kube-controller-manager --kubeconfig .kube/config --leader-elect=false --secure-port 0 \
  --service-account-private-key-file accounts.key --root-ca-file certs/apiserver.crt \
  --flex-volume-plugin-dir volumes
start kube-scheduler --kubeconfig .kube/config --leader-elect=false --secure-port 0
start kubelet --config kubelet.yaml --kubeconfig .kube/config --root-dir "$PWD/kubelet" \
  --cert-dir kubelet-certs --node-ip 10.99.0.1
retry kubectl wait --for=condition=Ready node/node
retry kubectl create namespace agents
retry kubectl --namespace agents get serviceaccount default
retry kubectl --namespace agents create secret generic agent-keys \
  --from-literal=AGENT_KEY=dummy-key-of-the-worker

python3 "$RIG/scripts/trials.py" kubernetes
