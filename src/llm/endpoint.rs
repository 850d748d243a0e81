//! Which server and model to call, and with what key.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

use super::secrets::HIDDEN;
use super::{Error, Secrets, anthropic};

const CUSTOM_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

/// The protocol that a server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Provider {
    /// Anthropic Messages.
    Anthropic,
    /// Chat Completions: OpenAI, Ollama, llama.cpp, vLLM and others.
    OpenAi,
}

/// A provider's variables and defaults.
struct Conventions {
    /// In order of precedence.
    key_variables: &'static [&'static str],
    base_variable: &'static str,
    model_variable: &'static str,
    base: &'static str,
    path: &'static str,
    model: &'static str,
}

impl Provider {
    const ALL: [Self; 2] = [Self::Anthropic, Self::OpenAi];

    fn conventions(self) -> Conventions {
        match self {
            Self::Anthropic => Conventions {
                key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
                base_variable: "ANTHROPIC_BASE_URL",
                model_variable: "ANTHROPIC_MODEL",
                base: "https://api.anthropic.com",
                path: "/v1/messages",
                model: "claude-sonnet-5-6",
            },
            Self::OpenAi => Conventions {
                key_variables: &["OPENAI_API_KEY"],
                base_variable: "OPENAI_BASE_URL",
                model_variable: "OPENAI_MODEL",
                base: "https://api.openai.com/v1",
                path: "/chat/completions",
                model: "gpt-6.1-terra",
            },
        }
    }
}

impl FromStr for Provider {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.trim().to_lowercase().as_str() {
            "anthropic" => Ok(Self::Anthropic),
            "openai" => Ok(Self::OpenAi),
            _ => Err(Error::Setting {
                name: "the provider",
                fix: "use anthropic, or openai for any compatible server",
            }),
        }
    }
}

impl TryFrom<String> for Provider {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

/// The `[llm]` table of the user's config. The providers' own variables take precedence.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The protocol, instead of the one whose variables are set.
    pub provider: Option<Provider>,
    /// The model.
    pub model: Option<String>,
    /// The server. It needs `provider`, so that no other provider's key can reach it.
    pub base_url: Option<String>,
    /// The most tokens that one reply may take.
    pub max_tokens: Option<u32>,
    /// How many seconds the server may stay silent.
    pub timeout: Option<u32>,
}

/// A server, a model and the headers that go to that server alone.
#[derive(Clone)]
pub struct Endpoint {
    pub(super) provider: Provider,
    pub(super) model: String,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) is_hosted: bool,
    pub(super) max_tokens: u32,
    pub(super) timeout: Option<Duration>,
    pub(super) secrets: Secrets,
    /// The variable that holds the key, or should.
    pub(super) key_variable: &'static str,
    pub(super) key: Option<String>,
}

impl Endpoint {
    /// Chooses from `provider` and `model`, then the environment, then `settings`.
    pub fn from_env(
        provider: Option<Provider>,
        model: Option<&str>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        Self::resolve(provider, model, settings, &|name| {
            let value = std::env::var(name).ok()?;
            Some(value.trim().to_owned()).filter(|value| !value.is_empty())
        })
    }

    fn resolve(
        provider: Option<Provider>,
        model: Option<&str>,
        settings: &Settings,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        if settings.base_url.is_some() && settings.provider.is_none() {
            return Err(Error::Setting { name: "[llm] base_url", fix: "set `provider` beside it" });
        }
        let provider = provider.or(settings.provider).unwrap_or_else(|| detect(env));
        let usual = provider.conventions();
        let applies = settings.provider.is_none_or(|named| named == provider);
        let configured = |value: &Option<String>| value.clone().filter(|_| applies);

        let url = match (env(usual.base_variable), configured(&settings.base_url)) {
            (Some(base), _) => join(&base, usual.path, usual.base_variable)?,
            (None, base) => {
                join(base.as_deref().unwrap_or(usual.base), usual.path, "[llm] base_url")?
            }
        };
        let is_hosted = Url::parse(usual.base).is_ok_and(|usual| usual.host() == url.host());
        let model = (model.map(str::to_owned).or_else(|| env(usual.model_variable)))
            .or_else(|| configured(&settings.model))
            .unwrap_or_else(|| usual.model.to_owned());
        let key = usual.key_variables.iter().find_map(|&name| Some((name, env(name)?)));
        let (key_variable, key) = key.unzip();
        let key_variable = key_variable.unwrap_or(usual.key_variables[0]);
        Ok(Self {
            headers: headers(provider, key_variable, key.as_deref(), env)?,
            // Local servers often have a short context, and vLLM refuses a limit beyond it.
            max_tokens: settings.max_tokens.unwrap_or(if is_hosted { 16_384 } else { 4096 }),
            timeout: settings.timeout.map(|seconds| Duration::from_secs(seconds.into())),
            secrets: secrets(env),
            provider,
            model,
            url,
            is_hosted,
            key_variable,
            key,
        })
    }

    /// Fails if the server is known to need a key and there is none.
    pub fn require_key(&self) -> Result<(), Error> {
        let has_key = self.headers.contains_key("authorization") || self.key.is_some();
        if self.is_hosted && !has_key { Err(Error::NoKey(self.provider)) } else { Ok(()) }
    }

    /// The model's name.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// Whether this is the provider's own service, and not a gateway or a local server.
    pub fn is_hosted(&self) -> bool {
        self.is_hosted
    }

    /// The keys that must not be shown.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The address without the parts that may hold a password.
    pub(super) fn address(&self) -> String {
        let address = self.url.origin().ascii_serialization() + self.url.path();
        self.secrets.hide(&address).into_owned()
    }

    /// A server's words, which may quote the key that it was sent, however short.
    pub(super) fn quote(&self, message: &str) -> String {
        let mut message = self.secrets.hide(message).into_owned();
        if let Some(key) = self.key.as_ref().filter(|key| key.len() > 3) {
            message = message.replace(key, HIDDEN);
        }
        crate::terminal::one_line(&message, 500)
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} at {}", self.model, self.address())
    }
}

/// The first provider with a variable set.
fn detect(env: &dyn Fn(&str) -> Option<String>) -> Provider {
    let is_set_up = |provider: &Provider| {
        let usual = provider.conventions();
        usual.key_variables.iter().chain([&usual.base_variable]).any(|name| env(name).is_some())
    };
    Provider::ALL.into_iter().find(is_set_up).unwrap_or(Provider::Anthropic)
}

/// The address of `path` under `base`. People write the base with and without its `/v1`.
fn join(base: &str, path: &str, name: &'static str) -> Result<Url, Error> {
    let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let fix = "give an address that starts with http:// or https://";
    let mut url = url.ok_or(Error::Setting { name, fix })?;
    let prefix = url.path().trim_end_matches('/');
    let prefix = prefix.strip_suffix(path).unwrap_or(prefix);
    let prefix = match (path.starts_with("/v1/"), prefix) {
        (true, _) => prefix.strip_suffix("/v1").unwrap_or(prefix),
        (false, "") => "/v1",
        (false, _) => prefix,
    };
    url.set_path(&format!("{prefix}{path}"));
    Ok(url)
}

fn custom_headers(env: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
    let lines = env(CUSTOM_HEADERS).unwrap_or_default();
    let pairs = lines.lines().filter_map(|line| line.split_once(':'));
    pairs.map(|(name, value)| (name.trim().to_lowercase(), value.trim().to_owned())).collect()
}

fn secrets(env: &dyn Fn(&str) -> Option<String>) -> Secrets {
    let variables = Provider::ALL.into_iter().flat_map(|p| p.conventions().key_variables);
    let is_credential = |name: &str| ["auth", "key", "token"].iter().any(|w| name.contains(w));
    let custom = custom_headers(env).into_iter().filter(|(name, _)| is_credential(name));
    let custom = custom.filter_map(|(_, value)| Some(value.rsplit(' ').next()?.to_owned()));
    Secrets::new(variables.filter_map(|name| env(name)).chain(custom))
}

fn headers(
    provider: Provider,
    key_variable: &'static str,
    key: Option<&str>,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<HeaderMap, Error> {
    let mut headers = HeaderMap::new();
    headers.insert("content-type", HeaderValue::from_static("application/json"));
    if provider == Provider::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static(anthropic::VERSION));
    }
    let mut set = |variable: &'static str, name: &str, text: &str| {
        let (Ok(name), Ok(mut value)) = (HeaderName::from_str(name), HeaderValue::from_str(text))
        else {
            let fix = "remove the characters that an HTTP header cannot hold";
            return Err(Error::Setting { name: variable, fix });
        };
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(())
    };
    match (key_variable, key) {
        ("ANTHROPIC_API_KEY", Some(key)) => set(key_variable, "x-api-key", key)?,
        (_, Some(key)) => set(key_variable, "authorization", &format!("Bearer {key}"))?,
        (_, None) => {}
    }
    if provider == Provider::Anthropic {
        for (name, value) in custom_headers(env) {
            set(CUSTOM_HEADERS, &name, &value)?;
        }
    } else {
        let ids =
            [("OPENAI_ORG_ID", "openai-organization"), ("OPENAI_PROJECT_ID", "openai-project")];
        for (variable, name) in ids {
            env(variable).map_or(Ok(()), |id| set(variable, name, &id))?;
        }
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(provider: Option<Provider>, config: &str, variables: &[(&str, &str)]) -> Endpoint {
        let env = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned());
        Endpoint::resolve(provider, None, &toml::from_str(config).unwrap(), &env).unwrap()
    }

    #[test]
    fn only_a_providers_own_service_demands_a_key() {
        let message = resolve(None, "", &[]).require_key().unwrap_err().to_string();
        assert!(message.contains("ANTHROPIC_API_KEY") && message.contains("OPENAI_BASE_URL"));
        let openai = resolve(Some(Provider::OpenAi), "", &[("ANTHROPIC_API_KEY", "other")]);
        assert!(openai.require_key().unwrap_err().to_string().contains("OPENAI_API_KEY"));
        let local = resolve(None, "", &[("OPENAI_BASE_URL", "http://localhost:1/v1")]);
        assert!(local.require_key().is_ok() && local.is_loopback());
    }

    #[test]
    fn a_configured_server_and_model_belong_to_their_provider() {
        let config = "provider = 'OpenAI'\nbase_url = 'http://localhost:1/v1'\nmodel = 'small'";
        let own = resolve(None, config, &[("ANTHROPIC_API_KEY", "other")]);
        assert_eq!(format!("{own:?}"), "small at http://localhost:1/v1/chat/completions");
        assert_eq!(own.key, None);
        let other = resolve(Some(Provider::Anthropic), config, &[]);
        assert!(other.is_hosted && other.model != "small");
    }

    #[test]
    fn a_base_works_however_it_is_written() {
        for base in ["http://h", "http://h/", "http://h/v1", "http://h/v1/"] {
            assert_eq!(join(base, "/v1/messages", "").unwrap().path(), "/v1/messages");
            assert_eq!(join(base, "/chat/completions", "").unwrap().path(), "/v1/chat/completions");
        }
        let azure = join("http://h/ai/chat/completions?v=1", "/chat/completions", "").unwrap();
        assert_eq!(azure.as_str(), "http://h/ai/chat/completions?v=1");
        assert!(join("localhost:11434", "/chat/completions", "").is_err());
    }
}
