-- Undoes what a forward pass did to running statistics, for a step that gt.LossScaler skips.

local pairs, setmetatable = pairs, setmetatable

local WEAK_KEYS = { __mode = "k" }

local journal = {}

---@class gt.Journal
---@field copies table<torch.Tensor, torch.Tensor> of what was changed in the last step
---@field changed table<torch.Tensor, boolean> in this step
---@field outer? gt.Journal
local Journal = {}
Journal.__index = Journal

---@type gt.Journal?
local open

---@type table<table, gt.Journal>
local journals = setmetatable({}, WEAK_KEYS)

---A layer calls this before it updates a running statistic.
---@param statistic? torch.Tensor
function journal.note(statistic)
  if open and statistic then
    open.changed[statistic] = true
    open.copies[statistic] = open.copies[statistic]
      or statistic.new():resizeAs(statistic):copy(statistic)
  end
end

---Starts a step. The statistics that the owner's last step changed are copied now, all together,
---since a copy between a convolution and its batch normalisation would keep the two from fusing.
---@param owner table
---@return gt.Journal journal to be closed
function journal.begin(owner)
  local self = journals[owner] or setmetatable({ copies = setmetatable({}, WEAK_KEYS) }, Journal)
  for statistic, copy in pairs(self.copies) do
    self.copies[statistic] = self.changed[statistic] and copy:resizeAs(statistic):copy(statistic)
      or nil
  end
  self.changed, self.outer = setmetatable({}, WEAK_KEYS), open
  journals[owner], open = self, self
  return self
end

function Journal:undo()
  for statistic in pairs(self.changed) do
    statistic:copy(self.copies[statistic])
  end
end

function Journal:__close()
  open, self.outer = self.outer, nil
end

return journal
