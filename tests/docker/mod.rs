//! The main job on real engines, and the faults that users of other runners meet.

/// Makes tests of functions that take a [`site::Site`]: on Docker with mounts, on Docker with data
/// copied through its API, and on Podman.
macro_rules! on_every_engine {
    ($($claim:ident),* $(,)?) => {
        on_every_engine!(@on local: $($claim)*);
        on_every_engine!(@on remote: $($claim)*);
        on_every_engine!(@on podman: $($claim)*);
    };
    (@on $engine:ident: $($claim:ident)*) => {
        mod $engine {
            $(#[test]
            fn $claim() {
                super::$claim(need!($crate::docker::site::Site::$engine()));
            })*
        }
    };
}
pub(crate) use on_every_engine;

mod failures;
mod inputs;
mod logs;
mod outputs;
pub mod private;
pub mod relay;
mod session;
pub mod site;
mod vm;
mod wasi;
