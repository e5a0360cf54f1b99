-- Shares tensors with other libraries in the process, with no copy. See docs/embedding.md.

local fields = require("gtrun.base.fields")
local native = require("gtrun.core").dlpack
require("torch")

---Owns a DLManagedTensor until it is imported or released, which can happen once.
---@class gt.dlpack.Capsule : userdata

local dlpack = {}

---Waits for the tensor's device, and shares its memory.
---@type fun(tensor: torch.Tensor): gt.dlpack.Capsule
dlpack.export = fields.strict("dlpack.export", native.export, 1)

---A tensor over the memory of a capsule, or of a `DLManagedTensor *` that a C module has pushed.
---Unless this raises, gtrun calls the deleter.
---@type fun(source: gt.dlpack.Capsule|lightuserdata): torch.Tensor
dlpack.import = fields.strict("dlpack.import", native.import, 1)

---The capsule's `DLManagedTensor *`, for a C module, which must see to the deleter's being called.
---@type fun(capsule: gt.dlpack.Capsule): lightuserdata
dlpack.release = fields.strict("dlpack.release", native.release, 1)

return dlpack
