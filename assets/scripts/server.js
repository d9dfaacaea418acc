// What differs for a script that runs on a domain's script server, where there is no visitor.
/* global Script, Entities, AvatarList, host, others, texts, toID, length, subtract */
/* exported becomeServerScript */

const CLIENT_GLOBALS = "MyAvatar Camera HMD Controller DriveKeys Overlays Window Settings location AddressManager AvatarManager Account AccountServices";

function becomeServerScript() {
    Script.context = Script.type = "entity_server";
    CLIENT_GLOBALS.split(" ").forEach((name) => delete globalThis[name]);
    Object.assign(Entities, {
        callEntityClientMethod: (client, id, method, args) => void host("callRemotely", toID(client), toID(id), String(method), texts(args)),
        callEntityServerMethod: Entities.callEntityMethod,
    });
    Object.assign(AvatarList, {
        getAvatarIdentifiers: () => others().map((person) => person.sessionUUID),
        getAvatar: (id) => others().find((person) => person.sessionUUID === toID(id)) ?? {},
        getAvatarsInRange: (centre, range) => others().filter((person) => length(subtract(person.position, centre)) <= range).map((person) => person.sessionUUID),
    });
}
