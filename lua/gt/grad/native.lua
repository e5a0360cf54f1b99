-- The C half of tracing (src/bind/trace.c).
--
-- A label is an integer that a traced tensor carries and its views inherit. A negative one marks a
-- stand-in: a tensor of one element where Torch7 would have given a number.

local core = require("gtrun.core")

---@class gt.grad.native
---@field set_tracer fun(tracer: function)
---These call a function with tracing on; paused, as the tracer needs it; or off, when a labelled
---tensor is an error.
---@field traced fun(f: function, ...: any): ...: any
---@field paused fun(f: function, ...: any): ...: any
---@field untraced fun(f: function, ...: any): ...: any
---@field is_on fun(): boolean
---What a tensor's memory is known by: its label made positive, or else a negative number that stands
---for its storage. Nil for other values.
---@field key fun(value: any): integer?
---A second tensor object with the same view, which later changes of the first do not reach.
---@field alias fun(tensor: gt.T, label: integer?): gt.T
---Puts an op's arguments into `args`, with `n`; for each tensor an alias, which `frozen` keeps for the
---next time.
---@field fill fun(args: table, frozen: table, ...: any)
---Empties `args` and `sources`, and the tensors in `frozen`.
---@field clear fun(args: table, frozen: table, sources: table)
---An empty table with room for so many items and other entries, as growing one leaves garbage.
---@field table fun(items: integer, entries: integer): table
---@field element fun(tensor: gt.T): number the first, which the tracer is not told of
---@field is_number fun(value: any): boolean
---An empty tensor for a result beside another, of its class or that of `like`: `old` if it suits.
---@field claim fun(old: gt.T?, beside: gt.T, label: integer, like: gt.T?): gt.T
---Views of one shape by NumPy's rule, or nothing. Values that are not tensors pass through.
---@field broadcast fun(...: any): ...: any
---A view with these sizes, or another tensor's; nothing if the strides do not allow one.
---@field reshaped fun(tensor: gt.T, ...: any): gt.T?
---Whether a view runs through all of a contiguous base, in order.
---@field covers fun(view: gt.T, base: gt.T): boolean
---With another tensor, or else with itself.
---@field overlaps fun(tensor: gt.T, other: gt.T?): boolean
---Whether a tensor is contiguous and starts where another ends.
---@field follows fun(tensor: gt.T, last: gt.T): boolean
---The elements of a vector after the first `skipped`, shaped like another tensor.
---@field part fun(vector: gt.T, skipped: integer, like: gt.T): gt.T
---@field whole fun(tensor: gt.T): gt.T its storage, as a vector
---The view that lies in a contiguous twin of `base` as `view` lies in `base`.
---@field place fun(view: gt.T, base: gt.T, twin: gt.T): gt.T
---Two tensors of one shape, with the fewest dimensions that keep them paired. Then the last
---dimension along which the first repeats; if there is none, both are in its order in memory.
---@field align fun(view: gt.T, other: gt.T): gt.T, gt.T, integer?
local native = core.trace

---Declares a result dead, and gives its memory back. False if it is too small to be worth that.
---@type fun(tensor: torch.Tensor): boolean
native.retire = core.spend

return native
