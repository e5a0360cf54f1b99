-- tds.AtomicCounter: an integer that the threads of a sharing pool count on together.

local sessions = require("torch.serial.sessions")
local shared = require("tds.shared")
local torch = require("torch")

---@class tds.AtomicCounter
---@field private cell torch.Storage
---@field private mutex table
local AtomicCounter = torch.class("tds.AtomicCounter", nil, shared.package)

AtomicCounter.__version = 0

function AtomicCounter:__init()
  self.cell, self.mutex = torch.LongStorage({ 0 }), require("threads").Mutex()
end

---@return integer before the value that it had
function AtomicCounter:inc()
  self.mutex:lock()
  local before = self.cell[1]
  self.cell[1] = before + 1
  self.mutex:unlock()
  return before
end

---@return integer
function AtomicCounter:get()
  self.mutex:lock()
  local value = self.cell[1]
  self.mutex:unlock()
  return value
end

---@param value integer
function AtomicCounter:set(value)
  local checked = torch.LongStorage({ value })
  self.mutex:lock()
  self.cell:copy(checked)
  self.mutex:unlock()
end

---@return string
function AtomicCounter:__tostring__()
  return "tds.AtomicCounter=" .. self:get()
end

---@param file torch.File
function AtomicCounter:__write(file)
  if sessions.of(file, "writeObject").sharing then
    file:writeObject({ self.cell, self.mutex })
  else
    file:writeLong(self:get())
  end
end

---@param file torch.File
function AtomicCounter:__read(file)
  if sessions.of(file, "readObject").sharing then
    self.cell, self.mutex = table.unpack((file:readObject()))
  else
    self:__init()
    self:set(file:readLong())
  end
end

return AtomicCounter
