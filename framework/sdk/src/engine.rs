//! The trait that an engine implements.

use crate::manifest::EngineManifest;
use crate::{Contents, Error, Host, Params, Result, Time, Value, View};

/// An engine. The host checks names, types, units and ranges against the manifest before each call.
///
/// An error leaves the instance usable. A panic is caught, and retires it.
pub trait Engine: Sized + 'static {
    /// What a script gives to `sim.add`.
    type Params: Params;

    /// Its name, fields and commands.
    fn manifest() -> EngineManifest;

    /// Makes an instance. `consort check` calls this too, so leave heavy work until it is asked for.
    fn create(host: Host, params: Self::Params) -> Result<Self>;

    /// Its supports, and any fields of its own. The host asks again after whatever may change them.
    fn contents(&self) -> Contents;

    /// Brings a field up to date and says where it is. Nobody pays for a field that nobody reads.
    fn field(&mut self, name: &str) -> Result<View>;

    /// Takes all the parameters again, after a `changeable` one has changed.
    fn configure(&mut self, _params: Self::Params) -> Result<()> {
        Err(Error::input("this engine's parameters cannot change"))
    }

    /// Takes note that the host has written an input field. For a field of
    /// [requests](crate::manifest::Field::requests), it applies them now and leaves there what it granted.
    fn absorb(&mut self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Steps to `until`, counted from its making, and gives the time reached. After each whole step it
    /// asks [`Host::should_yield`], and if so returns early. [`Contents::stepping`] says how its steps fall.
    fn advance(&mut self, until: Time) -> Result<Time> {
        Ok(until)
    }

    /// Runs a command that the manifest declares.
    fn command(&mut self, name: &str, _arguments: Value) -> Result<Value> {
        Err(Error::failed(format!("the command `{name}` is declared, but the engine does not answer it")))
    }

    /// The state that its parameters do not give, with a version, and the same on every device. After
    /// [`Engine::load`] it must go on with the same bits. A cancelled call must leave that state as it was.
    fn save(&mut self) -> Result<Value> {
        Err(Error::input("this engine cannot save its state"))
    }

    /// Takes a state that [`Engine::save`] gave.
    fn load(&mut self, _state: Value) -> Result<()> {
        Err(Error::input("this engine cannot load a state"))
    }

    /// The bytes that it needs to give all its fields, or zero if it cannot tell.
    fn memory(&mut self) -> Result<u64> {
        Ok(0)
    }
}
