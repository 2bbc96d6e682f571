//! The OAuth grants, at the endpoints that a deployment names.

use oauth2::basic::{BasicClient, BasicTokenResponse};
use oauth2::{
    AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, DeviceAuthorizationUrl, EndpointNotSet,
    EndpointSet, ErrorResponse, HttpRequest, HttpResponse, PkceCodeChallenge, RedirectUrl, RefreshToken,
    RequestTokenError, Scope, StandardDeviceAuthorizationResponse, TokenResponse, TokenUrl,
};
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::browser::{self, Callback, is_loopback};
use super::credentials::{Credentials, LOGIN_TIME, Token, refused};
use super::fault::{Code, Fault, retrying};
use super::request::Method;
use super::transport::Transport;
use crate::Observer;
use crate::error::{Error, Result};
use crate::flyte::message::malformed;
use crate::wording::quoted;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PublicClient {
    client_id: String,
    redirect_uri: String,
    scopes: Vec<String>,
    authorization_metadata_key: Option<String>,
    audience: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Endpoints {
    authorization_endpoint: String,
    token_endpoint: String,
    device_authorization_endpoint: String,
}

pub(super) struct Provider<'a> {
    pub transport: &'a Transport,
    public: PublicClient,
    endpoints: Endpoints,
}

type TokenClient = BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

impl PublicClient {
    pub async fn discover(transport: &Transport, credentials: &Credentials) -> Result<Self> {
        match ask(transport, credentials, Method::CLIENT_CONFIG).await {
            // Behind a gateway that checks tokens, a deployment may say nothing of logins.
            Err(Fault { code: Code::Unimplemented | Code::Unauthenticated | Code::Denied, .. }) => {
                Ok(Self::default())
            }
            reply => Ok(reply?),
        }
    }

    pub fn header(&self) -> String {
        self.authorization_metadata_key.clone().unwrap_or_else(|| "authorization".to_owned())
    }
}

async fn ask<T: DeserializeOwned>(
    transport: &Transport,
    credentials: &Credentials,
    method: Method,
) -> Result<T, Fault> {
    let (request, headers) = (method.request(json!({}))?, credentials.headers()?);
    let reply = retrying(|| transport.call(&request, headers.clone())).await;
    Ok(reply.map_err(|fault| credentials.redact(fault))?.read()?)
}

impl<'a> Provider<'a> {
    pub async fn discover(
        transport: &'a Transport,
        credentials: &Credentials,
        public: PublicClient,
    ) -> Result<Self> {
        let endpoints = ask(transport, credentials, Method::OAUTH_METADATA).await;
        let endpoints = endpoints.map_err(|fault| fault.error.about("cannot find out how to log in"))?;
        Ok(Self { transport, public, endpoints })
    }

    pub async fn with_secret(&self, secret: String) -> Result<Token> {
        let id = self.transport.settings.client_id.as_ref();
        let id = id.ok_or_else(|| Error::request("a client secret needs `admin.clientId` beside it"))?;
        let client = self.client(id)?.set_client_secret(ClientSecret::new(secret.clone()));
        let mut request = client.exchange_client_credentials().add_scopes(self.scopes());
        if let Some(audience) = &self.public.audience {
            request = request.add_extra_param("audience", audience);
        }
        let token = self.token(request.request_async(&|request| self.send(request)).await);
        token.map_err(|error| {
            error.reworded(
                |text| if secret.is_empty() { text.to_owned() } else { text.replace(&secret, "***") },
            )
        })
    }

    pub async fn refreshed(&self, refresh: String) -> Result<Token> {
        let (client, held) = (self.public_client()?, RefreshToken::new(refresh.clone()));
        let reply = client.exchange_refresh_token(&held).request_async(&|request| self.send(request)).await;
        let token = self.token(reply)?;
        Ok(Token { refresh: token.refresh.or(Some(refresh)), ..token })
    }

    pub async fn in_browser(&self, prompts: &Observer) -> Result<Token> {
        let redirect = RedirectUrl::new(self.public.redirect_uri.clone())
            .map_err(|_| malformed("it names no address for the browser to return to"))?;
        let callback = Callback::listen(redirect.url()).await?;
        let page = AuthUrl::from_url(self.endpoint(&self.endpoints.authorization_endpoint)?);
        let client = self.public_client()?.set_auth_uri(page).set_redirect_uri(redirect);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = client.authorize_url(CsrfToken::new_random).add_scopes(self.scopes());
        if let Some(audience) = &self.public.audience {
            request = request.add_extra_param("audience", audience);
        }
        let (page, state) = request.set_pkce_challenge(challenge).url();
        prompts.notice(format!("log in to Flyte at {page}"));
        browser::open(&page);

        let code = AuthorizationCode::new(callback.code(state.secret()).await?);
        let request = client.exchange_code(code).set_pkce_verifier(verifier);
        self.token(request.request_async(&|request| self.send(request)).await)
    }

    pub async fn on_device(&self, prompts: &Observer) -> Result<Token> {
        let url =
            DeviceAuthorizationUrl::from_url(self.endpoint(&self.endpoints.device_authorization_endpoint)?);
        let (client, send) =
            (self.public_client()?.set_device_authorization_url(url), |request| self.send(request));
        let mut request = client.exchange_device_code().add_scopes(self.scopes());
        if let Some(audience) = &self.public.audience {
            request = request.add_extra_param("audience", audience);
        }
        let offer: StandardDeviceAuthorizationResponse =
            request.request_async(&send).await.map_err(refusal)?;
        let (page, code) = (offer.verification_uri().url(), offer.user_code().secret());
        prompts.notice(format!("log in to Flyte at {page} with the code {code}"));
        let polling = client.exchange_device_access_token(&offer);
        self.token(polling.request_async(&send, tokio::time::sleep, Some(LOGIN_TIME)).await)
    }

    fn public_client(&self) -> Result<TokenClient> {
        let own = self.transport.settings.client_id.as_ref().filter(|_| self.public.client_id.is_empty());
        self.client(own.unwrap_or(&self.public.client_id))
    }

    fn client(&self, id: &str) -> Result<TokenClient> {
        let url = TokenUrl::from_url(self.endpoint(&self.endpoints.token_endpoint)?);
        Ok(BasicClient::new(ClientId::new(id.to_owned())).set_token_uri(url))
    }

    fn scopes(&self) -> Vec<Scope> {
        let own = &self.transport.settings.scopes;
        (if own.is_empty() { &self.public.scopes } else { own }).iter().cloned().map(Scope::new).collect()
    }

    /// Credentials never cross a network in the clear.
    fn endpoint(&self, text: &str) -> Result<Url> {
        if text.is_empty() {
            return Err(Error::engine("this Flyte deployment does not offer that way to log in")
                .hint("choose another with `admin.authType`"));
        }
        let url = self.transport.settings.endpoint()?.join(text).ok();
        url.filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)))
            .ok_or_else(|| Error::engine(format!("Flyte's login address {} is not HTTPS", quoted(text))))
    }

    fn token(
        &self,
        reply: Result<BasicTokenResponse, RequestTokenError<Error, impl ErrorResponse + 'static>>,
    ) -> Result<Token> {
        let reply = reply.map_err(refusal)?;
        let access = Some(reply.access_token().secret().clone()).filter(|token| !token.is_empty());
        Ok(Token {
            header: self.public.header(),
            access: access.ok_or_else(|| Error::engine("the login server gave an empty token"))?,
            refresh: reply.refresh_token().map(|token| token.secret().clone()),
        })
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse> {
        const WHO: &str = "the login server";
        let url = Url::parse(&request.uri().to_string()).map_err(malformed)?;
        let client = self.transport.client_for(&url)?;
        let once = || async {
            let sending =
                client.post(url.clone()).headers(request.headers().clone()).body(request.body().clone());
            let response = self.transport.in_time(WHO, sending.send()).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            if status.is_server_error() {
                return Err(Fault::of_status(WHO, status));
            }
            let mut reply = HttpResponse::new(self.transport.body(response).await?);
            (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
            Ok(reply)
        };
        Ok(retrying(once).await?)
    }
}

/// A reply that cannot be read is not shown, since it may hold a token.
fn refusal(error: RequestTokenError<Error, impl ErrorResponse + 'static>) -> Error {
    match error {
        RequestTokenError::Request(error) => error,
        RequestTokenError::ServerResponse(why) => refused(&why.to_string()),
        RequestTokenError::Other(why) => refused(&why),
        RequestTokenError::Parse(..) => refused("its reply is not OAuth's"),
    }
}
