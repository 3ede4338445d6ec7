//! etcd and kube-apiserver, and for tiers 2 and 3 the controller manager and the scheduler.

use std::{
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::Command,
};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use crate::{
    network::{API_PORT, GATEWAY, Network, SERVICE_ADDRESS},
    shell::{Run, write},
    state::State,
    tools::{Tool, is_oldest},
};

pub const NAMESPACE: &str = "nodevouch-system";

/// Users with a token and no rights, for trying out RBAC.
const PEOPLE: [&str; 4] = ["proposer", "approver", "second", "outsider"];

pub(crate) struct ControlPlane {
    pub(crate) network: Option<Network>,
    /// The API server's port, then etcd's client and peer ports.
    ports: [u16; 3],
    /// The CA's certificate, in base64.
    authority: String,
}

/// Distinct loopback ports that are free at this moment.
pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let listeners = [(); N].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let mut ports = [0; N];
    for (port, listener) in ports.iter_mut().zip(&listeners) {
        *port = listener.as_ref().map_err(|error| anyhow::anyhow!("no free port: {error}"))?.local_addr()?.port();
    }
    Ok(ports)
}

impl ControlPlane {
    /// Writes the certificates, and `NAME.kubeconfig` for `admin`, for each of [`PEOPLE`] and for each node.
    pub(crate) fn new(state: &State, network: Option<Network>, nodes: &[String]) -> Result<Self> {
        let ports = if network.is_some() { [API_PORT, 2379, 2380] } else { free_ports()? };
        let plane = Self { network, ports, authority: certificates(state)? };
        let admin = ("admin", "admin".to_owned(), "system:masters", plane.outer_address());
        let node = |name| (name, format!("system:node:{name}"), "system:nodes", GATEWAY.to_owned());
        let inner = ("inner", "admin".to_owned(), "system:masters", GATEWAY.to_owned());
        let mut tokens = String::new();
        let people = PEOPLE.map(|name| (name, name.to_owned(), "people", plane.outer_address()));
        for (name, user, group, address) in
            [admin, inner].into_iter().chain(people).chain(nodes.iter().map(|name| node(name.as_str())))
        {
            // A generated key supplies secure random bytes without another dependency.
            let token = hex::encode(&KeyPair::generate()?.public_key_raw()[1..17]);
            tokens += &format!("{token},{user},{user},{group}\n");
            plane.kubeconfig_for(state, name, &address, &token)?;
        }
        write(&state.path("tokens.csv"), 0o600, tokens)?;
        let ours = format!("system:serviceaccounts:{NAMESPACE}");
        let writes = ["create", "update", "patch", "delete", "deletecollection"];
        let rules =
            json!([{"level": "Metadata", "userGroups": [ours], "verbs": writes, "omitStages": ["RequestReceived"]}]);
        write(
            &state.path("audit.json"),
            0o600,
            json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}).to_string(),
        )?;
        Ok(plane)
    }

    /// The address of etcd's clients and metrics. In a lab with nodes, it is in the lab's network namespace.
    pub(crate) fn etcd_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[1])
    }

    fn outer_address(&self) -> String {
        format!("127.0.0.1:{}", self.network.as_ref().map_or(self.ports[0], |network| network.port))
    }

    pub(crate) fn kubeconfig(&self, state: &State, name: &str, token: &str) -> Result<PathBuf> {
        self.kubeconfig_for(state, name, &self.outer_address(), token)
    }

    /// Like [`Self::kubeconfig`], for a process in the lab's network namespace.
    pub(crate) fn inner_kubeconfig(&self, state: &State, name: &str, token: &str) -> Result<PathBuf> {
        self.kubeconfig_for(state, name, GATEWAY, token)
    }

    fn kubeconfig_for(&self, state: &State, name: &str, address: &str, token: &str) -> Result<PathBuf> {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": format!("https://{address}"), "certificate-authority-data": self.authority}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name, "namespace": NAMESPACE}}],
        });
        let path = state.path(format!("{name}.kubeconfig"));
        write(&path, 0o600, config.to_string())?;
        Ok(path)
    }

    /// Starts one program of the control plane. Its process and its log are named after it.
    pub(crate) fn start(&self, state: &State, tool: Tool) -> Result<()> {
        self.start_with(state, tool, "")
    }

    pub(crate) fn start_with(&self, state: &State, tool: Tool, flags: &str) -> Result<()> {
        let [api, _, peer] = self.ports;
        let etcd = self.etcd_url();
        let peer = format!("http://127.0.0.1:{peer}");
        let controller = "--kubeconfig inner.kubeconfig --leader-elect=false --secure-port 0";
        let arguments = match tool {
            Tool::Etcd => format!(
                "--data-dir etcd --listen-client-urls {etcd} --advertise-client-urls {etcd} --listen-peer-urls {peer} \
                 --initial-advertise-peer-urls {peer} --initial-cluster default={peer} \
                 --quota-backend-bytes 8589934592"
            ),
            Tool::ApiServer => {
                let reach = match self.network {
                    // There is no kube-proxy, so the API server must call a webhook's pods directly.
                    Some(_) => format!(
                        "--advertise-address {GATEWAY} --kubelet-preferred-address-types InternalIP --enable-aggregator-routing"
                    ),
                    None => {
                        "--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none".into()
                    }
                };
                // Tier 1's reporter has no pod, so its token is bound to the Node.
                let gates = if is_oldest() { "--feature-gates ServiceAccountTokenNodeBinding=true" } else { "" };
                format!(
                    "{reach} {gates} --secure-port {api} --etcd-servers {etcd} --service-cluster-ip-range 10.96.0.0/24 \
                     --tls-cert-file api.crt --tls-private-key-file api.key --token-auth-file tokens.csv \
                     --authorization-mode Node,RBAC --allow-privileged \
                     --enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement \
                     --service-account-issuer https://lab.invalid --service-account-key-file api.pub \
                     --service-account-signing-key-file api.key --audit-policy-file audit.json --audit-log-path audit.log \
                     --audit-log-maxsize 4096"
                )
            }
            Tool::ControllerManager => {
                format!("{controller} --service-account-private-key-file api.key --root-ca-file ca.crt")
            }
            _ => controller.to_owned(),
        };
        let mut command = self.network.as_ref().map_or_else(|| Command::new("env"), Network::enter);
        state.spawn(tool.name(), command.arg(tool.path()?).words(&arguments).words(flags)).map(drop)
    }
}

/// Writes the API server's certificate and keys. Gives the CA's certificate in base64, for a kubeconfig.
fn certificates(state: &State) -> Result<String> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "nodevouch lab");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let names = ["127.0.0.1", GATEWAY, SERVICE_ADDRESS].map(String::from);
    write(&state.path("api.crt"), 0o644, CertificateParams::new(names)?.signed_by(&key, &authority)?.pem())?;
    write(&state.path("api.key"), 0o600, key.serialize_pem())?;
    write(&state.path("api.pub"), 0o644, key.public_key_pem())?;
    write(&state.path("ca.crt"), 0o644, authority.pem())?;
    Ok(base64::Engine::encode(&base64::prelude::BASE64_STANDARD, authority.pem()))
}
