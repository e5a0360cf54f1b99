-- C source in a script: where it was written, so that errors can point there.

local stock = require("gtrun.base.stock")

local open = io.open

---@param text string
---@param position integer
---@return integer
local function lineAt(text, position)
  return select(2, text:sub(1, position - 1):gsub("\n", "")) + 1
end

---@param frame debuginfo
---@return string text of the chunk, or empty if it cannot be read again
local function chunkOf(frame)
  local name = frame.source:match("^@(.*)")
  if not name then
    return frame.source
  end
  -- Reading a pipe again would wait for ever.
  local regular = require("lfs").attributes(name, "mode") == "file"
  local file <close> = regular and open(name) or nil
  return ((file and file:read("a") or ""):gsub("\r\n?", "\n"))
end

---@class gt.extend.Origin
---@field file string
---@field line integer in the file, of the source's first line

---Finds the copy of the source that is nearest to the call. Source that was put together at run
---time is a file of its own, named after the call.
---@param source string
---@return gt.extend.Origin
local function find(source)
  local frame = stock.scriptFrame()
  if not frame then
    return { file = "source", line = 1 }
  end
  local chunk, call, best = chunkOf(frame), frame.currentline, nil
  local at = source ~= "" and chunk:find(source, 1, true)
  while at do
    local line = lineAt(chunk, at)
    if not best or math.abs(line - call) <= math.abs(best - call) then
      best = line
    end
    at = chunk:find(source, at + #source, true)
  end
  return {
    file = best and frame.short_src or ("%s:%d: source"):format(frame.short_src, call),
    line = best or 1,
  }
end

---Raises an error about a place in the source.
---@param source string
---@param position integer
---@param message string
local function raise(source, position, message)
  local origin = find(source)
  error(("%s:%d: %s"):format(origin.file, origin.line + lineAt(source, position) - 1, message), 0)
end

---Blanks out comments, and keeps every position and line.
---@param source string
---@return string
local function withoutComments(source)
  local pieces, done, at = {}, 0, source:find("[/\"']")
  while at do
    local _, last = source:find("^/%*.-%*/", at)
    last = last or select(2, source:find("^//[^\r\n]*", at))
    if last then
      pieces[#pieces + 1] = source:sub(done + 1, at - 1) .. source:sub(at, last):gsub("[^\n]", " ")
      done = last
    else
      last = select(2, source:find("^([\"'])[^\n]-[^\\\n]%1", at))
    end
    at = source:find("[/\"']", (last or at) + 1)
  end
  return table.concat(pieces) .. source:sub(done + 1)
end

return { find = find, raise = raise, withoutComments = withoutComments }
