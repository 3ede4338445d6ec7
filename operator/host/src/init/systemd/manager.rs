//! Reads what systemd says of itself.

use nodevouch_api::Outcome;
use nodevouch_model::{
    Moment,
    facts::{Boot, FilesLoaded, SystemState},
};
use zbus::zvariant::{DeserializeDict, OwnedValue, Type};

use super::{
    bus::Bus,
    failure::bad_reply,
    names::{BusObject, MANAGER, PROPERTIES},
    properties::{moment, object_path},
};

/// The manager's properties. Those that older versions of systemd lack are optional.
#[derive(DeserializeDict, Type)]
#[zvariant(signature = "a{sv}", rename_all = "PascalCase", crate = "zbus::zvariant")]
struct Manager {
    soft_reboots_count: Option<u32>,
    userspace_timestamp_monotonic: u64,
    /// When systemd began to load its units at boot.
    units_load_start_timestamp_monotonic: u64,
    /// When the last reload began.
    units_load_timestamp_monotonic: Option<u64>,
}

async fn read(bus: &Bus) -> Result<Manager, Outcome> {
    let reply = bus.call(BusObject { interface: PROPERTIES, ..MANAGER }, "GetAll", &MANAGER.interface).await?;
    reply.body().deserialize().map_err(bad_reply)
}

pub(super) async fn boot(bus: &Bus) -> Result<Boot, Outcome> {
    let manager = read(bus).await?;
    let is_soft = manager.soft_reboots_count.is_some_and(|count| count > 0);
    let began = if is_soft { moment(manager.userspace_timestamp_monotonic) } else { Moment::default() };
    Ok(Boot { soft_reboots: manager.soft_reboots_count, began })
}

pub(super) async fn system_state(bus: &Bus) -> Result<SystemState, Outcome> {
    let manager = BusObject { interface: PROPERTIES, ..MANAGER };
    let reply = bus.call(manager, "Get", &(MANAGER.interface, "SystemState")).await?;
    let value: OwnedValue = reply.body().deserialize().map_err(bad_reply)?;
    let is_stopping = String::try_from(value).map_err(bad_reply)? == "stopping";
    Ok(if is_stopping { SystemState::ShuttingDown } else { SystemState::Running })
}

/// Works out what it means that a unit has `NeedDaemonReload`.
///
/// From systemd 255 on, every unit has it once any unit has been enabled, disabled or masked with no reload. The root
/// slice has no files, so only then does it have the flag too.
pub(super) async fn resolve_need_daemon_reload(bus: &Bus) -> Result<FilesLoaded, Outcome> {
    let root_slice = BusObject { path: &object_path("-.slice"), interface: PROPERTIES };
    let reply = bus.call(root_slice, "Get", &("org.freedesktop.systemd1.Unit", "NeedDaemonReload")).await?;
    let value: OwnedValue = reply.body().deserialize().map_err(bad_reply)?;
    if !bool::try_from(value).map_err(bad_reply)? {
        return Ok(FilesLoaded::No);
    }
    let manager = read(bus).await?;
    let reloaded = manager.units_load_timestamp_monotonic.unwrap_or_default();
    Ok(FilesLoaded::UnlessChangedAfter(moment(reloaded.max(manager.units_load_start_timestamp_monotonic))))
}
