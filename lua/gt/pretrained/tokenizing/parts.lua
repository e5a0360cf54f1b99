-- What the parts of a tokenizer.json share. Each part (a normalizer, a decoder, ...) is an object
-- whose `type` names its kind, and a part of the type "Sequence" lists others.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local native = require("gtrun.base.native")

local parts = {}

---@return table module gtrun.native.tokenizer
function parts.native()
  return native("tokenizer", "libpcre2-dev and libutf8proc-dev")
end

---@param place string
---@param part? table
---@param list string the field in which a Sequence has its members
---@param into? table[]
---@return table[] members in order, with no Sequence among them
function parts.flatten(place, part, list, into)
  into = into or {}
  if part ~= nil and fields.one(place, "it", fields.table, part).type == "Sequence" then
    for _, member in ipairs(fields.one(place, list, fields.list(fields.table), part[list])) do
      parts.flatten(place, member, list, into)
    end
  else
    into[#into + 1] = part
  end
  return into
end

---The rules of a kind's settings, and what to make of them.
---@alias gt.tokenizer.Kind { [1]: table, [2]: fun(settings: table, place: string): ... }

---Refuses, by name, a kind or a setting that is not implemented.
---@param place string
---@param part table
---@param kinds table<string, gt.tokenizer.Kind>
---@return any ... what its kind makes of it
function parts.build(place, part, kinds)
  local kind = kinds[part.type]
  if not kind then
    local known = table.concat(require("gtrun.base.json").keys(kinds), ", ")
    local message = "%s: the type %s is not implemented; the types are %s"
    errors.raise(message, place, fields.show(part.type), known)
  end
  local settings = require("pl.tablex").copy(part)
  place, settings.type = place .. " " .. part.type, nil
  return kind[2](fields.options(place, settings, kind[1]), place)
end

-- The files' expressions are Oniguruma's, whose \s and \w follow Unicode more closely than PCRE2's.
local CLASSES = { s = [[\t-\r\x{85}\p{Z}]], w = [[\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}]] }

---@param expression string
---@return string expression with those classes spelt out
local function translate(expression)
  local inClass = false
  return (
    expression:gsub("\\?.", function(item)
      local class, negated = CLASSES[item:sub(2):lower()], item:find("^\\%u")
      inClass = item == "[" or inClass and item ~= "]"
      if class and not inClass then
        return (negated and "[^" or "[") .. class .. "]"
      end
      return not negated and class or item
    end)
  )
end

---@param place string
---@param expression string
---@param literal? boolean it is a text, and no regular expression
---@return any pattern
function parts.compile(place, expression, literal)
  local pattern, problem =
    parts.native().pattern(literal and expression or translate(expression), literal)
  return pattern or errors.raise("%s: cannot compile '%s' (%s)", place, expression, problem)
end

---@param place string
---@param given table `{String = text}` or `{Regex = expression}`
---@return any pattern
function parts.pattern(place, given)
  local expression = fields.one(place, "the pattern", fields.text, given.String or given.Regex)
  return parts.compile(place, expression, given.String ~= nil)
end

---@type gt.fields.Rule a setting that changes only the offsets of tokens, which are not given out
parts.ABOUT_OFFSETS = { fields.flag, optional = true }

parts.ID = fields.kind("a whole number from 0 to 2^24", function(id)
  return math.type(id) == "integer" and id >= 0 and id <= 1 << 24
end)

---@type table<string, gt.fields.Rule> shared by the pre-tokenizer and the decoder of that name
parts.METASPACE = {
  replacement = { fields.text },
  prepend_scheme = { fields.oneOf("always", "first", "never"), "always" },
  add_prefix_space = { fields.flag, true },
  split = { fields.flag, true },
  str_rep = { fields.text, optional = true },
}

---@type table<string, gt.fields.Rule> likewise, and by the post-processor
parts.BYTE_LEVEL = {
  add_prefix_space = { fields.flag, false },
  use_regex = { fields.flag, true },
  trim_offsets = parts.ABOUT_OFFSETS,
}

return parts
