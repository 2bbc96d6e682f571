//! Stands between a client and a real server, for faults that the server cannot be made to show.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use crate::support::wait_for;

/// What becomes of a request that holds certain words.
#[derive(Clone)]
pub enum Fault {
    /// It waits for [`Relay::mend`].
    Hold,
    /// It gets this JSON, and never reaches the server.
    Answer(String),
    /// The same, as a bad request with this message.
    Refuse(&'static str),
}

#[derive(Default)]
struct State {
    faults: Vec<(&'static str, Fault)>,
    held: usize,
    /// The start of each piece that a client sent.
    requests: String,
    attached: Vec<UnixStream>,
}

#[derive(Clone, Default)]
pub struct Relay(Arc<(Mutex<State>, Condvar)>);

impl Relay {
    /// Gives the address that it listens on.
    pub fn on_loopback(server: &Path) -> (Self, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let accept = move || {
            let (client, _) = listener.accept().unwrap();
            client.set_nodelay(true).unwrap();
            client.into()
        };
        (Self::serve(accept, server.to_owned()), address)
    }

    pub fn on_socket(path: &Path, server: &Path) -> Self {
        let listener = UnixListener::bind(path).unwrap();
        Self::serve(move || listener.accept().unwrap().0.into(), server.to_owned())
    }

    fn serve(accept: impl Fn() -> OwnedFd + Send + 'static, server: PathBuf) -> Self {
        let relay = Self::default();
        let shared = relay.clone();
        thread::spawn(move || {
            loop {
                // Reading, writing and shutting down are the same calls for both kinds of socket.
                let (client, server) = (UnixStream::from(accept()), UnixStream::connect(&server).unwrap());
                let (mut to_client, mut from_server) =
                    (client.try_clone().unwrap(), server.try_clone().unwrap());
                thread::spawn(move || {
                    let _ = std::io::copy(&mut from_server, &mut to_client);
                    [to_client, from_server].map(|stream| stream.shutdown(Shutdown::Both))
                });
                let shared = shared.clone();
                thread::spawn(move || shared.forward(client, server));
            }
        });
        relay
    }

    fn forward(&self, mut client: UnixStream, mut server: UnixStream) -> std::io::Result<()> {
        let (lock, mended) = &*self.0;
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            let text = String::from_utf8_lossy(&buffer[..length.min(4096)]);
            let fault = |state: &State| {
                state.faults.iter().find(|(words, _)| text.contains(words)).map(|(_, fault)| fault.clone())
            };
            let mut state = lock.lock().unwrap();
            state.requests += &text;
            if text.contains("/attach") {
                state.attached.push(client.try_clone()?);
            }
            match fault(&state) {
                Some(Fault::Answer(body)) => {
                    write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
                    continue;
                }
                Some(Fault::Refuse(message)) => {
                    let body = serde_json::json!({ "message": message }).to_string();
                    write!(
                        client,
                        "HTTP/1.1 400 Bad Request\r\nContent-Length: {}\r\n\r\n{body}",
                        body.len()
                    )?;
                    continue;
                }
                Some(Fault::Hold) => {
                    state.held += 1;
                    drop(mended.wait_while(state, |state| fault(state).is_some()));
                }
                None => drop(state),
            }
            server.write_all(&buffer[..length])?;
        }
        server.shutdown(Shutdown::Write)
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    pub fn on(&self, words: &'static str, fault: Fault) {
        self.state().faults.push((words, fault));
    }

    pub fn wait_until_held(&self) {
        wait_for("a request to hold", || (self.state().held > 0).then_some(()));
    }

    pub fn mend(&self) {
        let mut state = self.state();
        (state.faults, state.held) = (Vec::new(), 0);
        self.0.1.notify_all();
    }

    /// Ends the streams of containers' output, as a proxy does to one that is idle.
    pub fn cut_streams(&self) {
        self.state().attached.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    /// What clients have sent since the last call.
    pub fn take_requests(&self) -> String {
        std::mem::take(&mut self.state().requests)
    }
}
