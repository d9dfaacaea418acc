// Names that do nothing here. Scripts use them in passing, and the rest of what those scripts do is worth having.

// Stardust gives a client no way to shake a controller. Overte answers so when there is none.
ignore(Controller, { triggerHapticPulse: () => false, triggerShortHapticPulse: () => false });

// A control keeps its usual job whatever a script wants.
ignore(Controller, { captureKeyEvents() {}, releaseKeyEvents() {}, captureWheelEvents() {}, releaseWheelEvents() {}, captureMouseEvents() {}, releaseMouseEvents() {} });

// There is one way to walk, and people are never in the way.
ignore(MyAvatar, { useAdvancedMovementControls: false, setOtherAvatarsCollisionsEnabled() {}, getOtherAvatarsCollisionsEnabled: () => false });

// The body follows the user, and there is no graph of animations to steer.
ignore(MyAvatar, { addAnimationStateHandler: () => 0, removeAnimationStateHandler() {}, getAnimationRoles: () => [], overrideRoleAnimation() {}, restoreRoleAnimation() {} });

// The pace of packets is fixed, nothing is logged of the user, and the address is kept on arrival anyway.
ignore(Entities, { setPacketsPerSecond() {}, getPacketsPerSecond: () => 200 });
ignore(provide("UserActivityLogger", {}), { logAction() {} });
ignore(place, { storeCurrentAddress() {} });
