-- When a call of gt.grad is noted, and when it follows such notes. src/bind/trail.h explains that.
--
-- For the rest of the tape it comes to two rules. From a traced function, reach the tape only by
-- `trail.stage`; `native.paused` is right too, but leaves the trail. And in a stage, call
-- `trail.leave` before doing anything that its arguments and its bindings' results do not decide.
--
-- A trail holds every storage that it meets until the call ends. So what a stage needs only for a
-- moment should be a `tape.temporary`, or be spent.

---@class gt.grad.trails
---@field new fun(): userdata
---Follows a trail if it is whole, and otherwise notes it.
---@field start fun(trail: userdata, lastLabel: integer)
---Gives whether it is whole now, and whether the call was still following it.
---@field stop fun(trail: userdata, finished: boolean): boolean, boolean
---@field stage fun(f: function, ...: any): ...: any
---@field leave fun()
local trails = require("gtrun.core").trail

local trail = {}

---Calls a function with tracing paused; or, on a trail, only gives what it would. So the function
---must be the same each time, and must change nothing but the tape and tensors.
trail.stage = trails.stage

trail.leave = trails.leave

-- Notes that no call follows cost time. So a function that keeps changing is noted ever more rarely.
local LONGEST_WAIT = 32

---@class gt.grad.Trail
---@field notes userdata
---@field wait integer calls before the next one that is noted
---@field patience integer the next such wait
---@field labels? integer how many the noted call used
---@field first? integer the last label before the running call, if that started on the trail
---@field finished? boolean

---The first call finds out which values die when, and so is like no other.
---@return gt.grad.Trail
function trail.new()
  return { notes = trails.new(), wait = 1, patience = 0 }
end

---@param self gt.grad.Trail
---@param lastLabel integer
---@return boolean started whether the call is noted or follows
function trail.start(self, lastLabel)
  if self.wait > 0 then
    self.wait = self.wait - 1
    return false
  end
  self.first, self.finished = lastLabel, false
  trails.start(self.notes, lastLabel)
  return true
end

---Ends a call that `start` took, whether or not it has `finished`.
---@param self gt.grad.Trail
---@param lastLabel integer
---@return integer lastLabel with those that a following call gave out
---@return boolean followed so the tape is still blank
function trail.stop(self, lastLabel)
  local first, whole, followed = self.first, trails.stop(self.notes, self.finished)
  self.first = nil
  if followed then
    self.patience = 0
    return first + self.labels, true
  elseif not whole then
    self.wait, self.patience = self.patience, math.min(2 * self.patience + 1, LONGEST_WAIT)
  end
  -- A call that failed to catch up has given out more labels than the tape knows of.
  local labels = math.max(lastLabel - first, not whole and self.labels or 0)
  self.labels = whole and labels or nil
  return first + labels, false
end

return trail
