// What differs for a script that runs on a domain's script server, where there is no visitor.

const CLIENT_GLOBALS = `MyAvatar Camera HMD Controller DriveKeys Overlays Window Settings location AddressManager AvatarManager Account AccountServices
    LocationBookmarks Tablet OverlayWebWindow Menu Clipboard Picks PickType Pointers Selection ScriptDiscoveryService Workload`;

function becomeServerScript() {
    CLIENT_GLOBALS.split(/\s+/).forEach((name) => delete globalThis[name]);
    extend(Entities, {
        callEntityClientMethod: (client, id, method, args) => void host("callRemotely", toID(client), toID(id), String(method), texts(args)),
        callEntityServerMethod: Entities.callEntityMethod,
    });
    extend(AvatarList, {
        getAvatarIdentifiers: () => others().map((person) => person.sessionUUID),
        getAvatar: (id) => otherAvatar(toID(id)),
        getAvatarsInRange: (centre, range) => others().filter((person) => length(subtract(person.position, centre)) <= range).map((person) => person.sessionUUID),
    });
}
