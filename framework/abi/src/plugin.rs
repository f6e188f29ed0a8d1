//! What a plugin offers the host.

use std::ffi::c_void;

use crate::{Handle, HostRef, RawStr, RawTime, RawValue, Reply, Status};

/// A plugin's own pointer to one running engine.
pub type Instance = *mut c_void;

/// The symbol under which a plugin exports its [`PluginTable`].
pub const PLUGIN_SYMBOL: &str = "consort_plugin";

/// The core table. `describe`, `create`, `contents`, `field` and `destroy` are needed; the other functions may be null.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PluginTable {
    /// The [`VERSION`](crate::VERSION) that the plugin was built against. It comes first in every version.
    pub abi_major: u32,
    pub abi_minor: u32,
    /// The bytes of this table as the plugin knows it. Functions beyond them count as null.
    pub size: usize,
    /// Replies with the manifest, as a tree or as the text of JSON.
    pub describe: Option<unsafe extern "C" fn(reply: Reply) -> Status>,
    /// Makes an instance of the named engine from checked parameters in the declared units.
    /// It does no heavy work. `context` stays valid until `destroy` returns.
    pub create: Option<
        unsafe extern "C" fn(
            engine: RawStr,
            host: HostRef,
            context: *mut c_void,
            parameters: *const RawValue,
            instance: *mut Instance,
            reply: Reply,
        ) -> Status,
    >,
    /// Gives the whole set of parameters again, after a changeable one has changed.
    pub configure:
        Option<unsafe extern "C" fn(instance: Instance, parameters: *const RawValue, reply: Reply) -> Status>,
    /// Replies with the instance's supports, and the fields that it adds to the manifest's: a tree, or the text of JSON.
    pub contents: Option<unsafe extern "C" fn(instance: Instance, reply: Reply) -> Status>,
    /// Brings a field up to date and says where its values are. That holds through other calls of
    /// `field` and `contents`, and until any other call on the instance.
    pub field: Option<
        unsafe extern "C" fn(instance: Instance, name: RawStr, view: *mut RawView, reply: Reply) -> Status,
    >,
    /// Says that the host has written through the view of an input field.
    pub absorb: Option<unsafe extern "C" fn(instance: Instance, name: RawStr, reply: Reply) -> Status>,
    /// Steps to `until`, or less far if the host asks it to yield, and stores the time reached.
    pub advance: Option<
        unsafe extern "C" fn(
            instance: Instance,
            until: RawTime,
            reached: *mut RawTime,
            reply: Reply,
        ) -> Status,
    >,
    /// Runs a command on a map of checked arguments, and replies with its result.
    pub command: Option<
        unsafe extern "C" fn(
            instance: Instance,
            name: RawStr,
            arguments: *const RawValue,
            reply: Reply,
        ) -> Status,
    >,
    /// Replies with the state as a versioned tree that does not depend on the device.
    pub save: Option<unsafe extern "C" fn(instance: Instance, reply: Reply) -> Status>,
    /// Takes a state that `save` gave.
    pub load:
        Option<unsafe extern "C" fn(instance: Instance, state: *const RawValue, reply: Reply) -> Status>,
    /// Frees the instance. The host then frees whatever handles it still held.
    pub destroy: Option<unsafe extern "C" fn(instance: Instance)>,
    /// A static table of optional functions, or null.
    pub extension: Option<unsafe extern "C" fn(name: RawStr, revision: u32) -> *const c_void>,
}

/// The most axes that a field has, components included.
pub const MAX_RANK: usize = 6;

/// Where a field lies in a buffer. Offsets and strides count elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct RawView {
    pub buffer: Handle,
    pub element: u32,
    pub rank: u32,
    pub offset: u64,
    /// The support's axes, then the components if there are several.
    pub shape: [u64; MAX_RANK],
    pub strides: [u64; MAX_RANK],
}

/// The extension `consort.memory`, revision 1.
#[repr(C)]
pub struct MemoryExtension {
    /// Stores the bytes that the instance needs to give all its fields.
    pub estimate: unsafe extern "C" fn(instance: Instance, bytes: *mut u64, reply: Reply) -> Status,
}

impl MemoryExtension {
    pub const NAME: &str = "consort.memory";
    pub const REVISION: u32 = 1;
}
