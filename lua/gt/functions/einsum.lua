-- gt.einsum: sums of products, named by subscripts, as matrix products.

local common = require("gt.functions.common")
local errors = require("gtrun.base.errors")
local gt = require("gt")
local ops = require("gt.grad.ops")

local concat, unpack = table.concat, table.unpack

---@class gt.einsum.Term
---@field tensor torch.Tensor of one element if there are no letters
---@field letters string one for each dimension

-- The dimensions of "..." are named by these, from the last one back.
local UNNAMED = "\12\11\10\9\8\7\6\5\4\3\2\1"

---@param letters string
---@param test fun(letter: string): any
---@return string kept those that pass
local function filter(letters, test)
  return (letters:gsub(".", function(letter)
    return test(letter) and letter or ""
  end))
end

---@param letters string
---@param letter string
---@return integer? place
local function find(letters, letter)
  return (letters:find(letter, 1, true))
end

---@param term gt.einsum.Term
---@param order string all its letters
---@return torch.Tensor view
local function permuted(term, order)
  local dims = {}
  for i = 1, #order do
    dims[i] = find(term.letters, order:sub(i, i))
  end
  return #order > 1 and term.tensor:permute(unpack(dims)) or term.tensor
end

---@param letters string
---@param sizes table<string, integer>
---@return integer count of elements
---@return integer ... their sizes; 1 for no letters
local function measure(letters, sizes)
  local list, count = { 1 }, 1
  for i = 1, #letters do
    list[i] = sizes[letters:sub(i, i)]
    count = count * list[i]
  end
  return count, unpack(list)
end

---Takes the diagonal for each letter that occurs twice.
---@param term gt.einsum.Term
---@return gt.einsum.Term
local function withoutRepeats(term)
  local first, last, letter = term.letters:find("(.).-%1")
  if not first then
    return term
  end
  local others = term.letters:sub(1, first - 1)
    .. term.letters:sub(first + 1, last - 1)
    .. term.letters:sub(last + 1)
  local dims, sizes, side = {}, {}, term.tensor:size(first)
  for d = 1, #term.letters do
    if d ~= first and d ~= last then
      dims[#dims + 1], sizes[#dims + 1] = d, term.tensor:size(d)
    end
  end
  dims[#dims + 1], dims[#dims + 2], sizes[#sizes + 1] = first, last, side * side
  local squares = ops.reshape(term.tensor:permute(unpack(dims)), unpack(sizes))
  local diagonal = squares:unfold(#sizes, 1, side + 1):select(#sizes + 1, 1)
  return withoutRepeats({ tensor = diagonal, letters = others .. letter })
end

---Sums over the letters that nothing else needs.
---@param term gt.einsum.Term
---@param needed string
---@return gt.einsum.Term
local function summed(term, needed)
  local tensor, letters = term.tensor, term.letters
  for d = #letters, 1, -1 do
    if not find(needed, letters:sub(d, d)) then
      tensor = ops.sum(tensor, d)
      tensor, letters =
        #letters > 1 and tensor:select(d, 1) or tensor, letters:sub(1, d - 1) .. letters:sub(d + 1)
    end
  end
  return { tensor = tensor, letters = letters }
end

---@param a gt.einsum.Term
---@param b gt.einsum.Term
---@param needed string letters that the result or a later operand has
---@param sizes table<string, integer>
---@return gt.einsum.Term
local function contracted(a, b, needed, sizes)
  a, b = summed(a, needed .. b.letters), summed(b, needed .. a.letters)
  local function among(letters, other, shared, kept)
    return filter(letters, function(letter)
      return (find(other, letter) ~= nil) == shared and (find(needed, letter) ~= nil) == kept
    end)
  end
  local batch, inner =
    among(a.letters, b.letters, true, true), among(a.letters, b.letters, true, false)
  local rows, columns =
    among(a.letters, b.letters, false, true), among(b.letters, a.letters, false, true)
  local function matrices(term, first, second)
    local view = permuted(term, batch .. first .. second)
    return ops.reshape(
      view,
      (measure(batch, sizes)),
      (measure(first, sizes)),
      (measure(second, sizes))
    )
  end
  local left, right, letters =
    matrices(a, rows, inner), matrices(b, inner, columns), batch .. rows .. columns
  local product = inner == "" and ops.calls.mul(nil, left, right) or ops.product(left, right, 1)
  return { tensor = ops.reshape(product, select(2, measure(letters, sizes))), letters = letters }
end

---@param equation string
---@param message string a format
---@param ... any
local function refuse(equation, message, ...)
  errors.raise("gt.einsum: in '%s', %s", equation, message:format(...))
end

---@param equation string
---@param operands torch.Tensor[]
---@return gt.einsum.Term[] terms
---@return table<string, integer> sizes by letter
---@return string output its letters
local function parse(equation, operands)
  local text = equation:gsub("%s", ""):gsub("%.%.%.", "*")
  local inputs, output = text:match("^([%a*,]*)%->([%a*]*)$")
  inputs = inputs or text:match("^[%a*,]*$")
  local terms, sizes, uses, widest = {}, {}, {}, 0
  if not inputs or equation:find("*", 1, true) or text:find("%*%a*%*") then
    refuse(
      equation,
      "expected letters or '...' for each operand, with commas between, and then perhaps '->'"
    )
  elseif select(2, inputs:gsub(",", "")) + 1 ~= #operands then
    refuse(equation, "the count of operands differs from the %d tensors that were given", #operands)
  end
  for letters in (inputs .. ","):gmatch("(.-),") do
    local tensor = operands[#terms + 1]
    local unnamed = tensor:dim() - #letters:gsub("%*", "")
    if
      unnamed < 0
      or unnamed > 0 and not find(letters, "*") and (letters ~= "" or tensor:nElement() > 1)
    then
      refuse(
        equation,
        "the subscripts of operand %d do not fit %s",
        #terms + 1,
        errors.describe(tensor)
      )
    end
    widest = math.max(widest, find(letters, "*") and unnamed or 0)
    letters = letters:gsub("%*", UNNAMED:sub(#UNNAMED - unnamed + 1))
    for d = 1, #letters do
      local letter, size = letters:sub(d, d), tensor:size(d)
      if size > 1 and (sizes[letter] or 1) > 1 and sizes[letter] ~= size then
        refuse(
          equation,
          "'%s' stands for both %d and %d",
          letter:match("%a") or "...",
          sizes[letter],
          size
        )
      end
      sizes[letter], uses[letter] = math.max(size, sizes[letter] or 1), (uses[letter] or 0) + 1
    end
    terms[#terms + 1] = { tensor = tensor, letters = letters }
  end
  local once = filter("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", function(letter)
    return uses[letter] == 1
  end)
  output = (output or ("*" .. once)):gsub("%*", UNNAMED:sub(#UNNAMED - widest + 1))
  if
    output:find("(.).-%1")
    or #filter(output, function(letter)
      return sizes[letter]
    end) < #output
  then
    refuse(equation, "each letter of the result must occur there once, and in some operand")
  end
  return terms, sizes, output
end

---A sum of products, as in NumPy: `gt.einsum("bik,bkj->bij", a, b)`. Each operand has a letter for
---each dimension, or "..." for any number of them, and sizes of 1 broadcast. Letters that the result
---lacks are summed over. Without "->", the result has those that occur once, in alphabetical order.
---Operands are multiplied from left to right.
---@param equation string
---@param ... torch.Tensor
---@return torch.Tensor result a new tensor; of one element if it has no letters
function gt.einsum(equation, ...)
  if type(equation) ~= "string" then
    errors.raise(
      "gt.einsum: expected subscripts such as 'ij,jk->ik', got %s",
      errors.describe(equation)
    )
  end
  local operands = table.pack(...)
  for i = 1, operands.n do
    common.checkTensor("einsum", "operand " .. i, operands[i])
  end
  local terms, sizes, output = parse(equation, operands)
  local later = {}
  for i, term in ipairs(terms) do
    term.tensor = term.letters == "" and ops.reshape(term.tensor, 1)
      or term.tensor:expand(select(2, measure(term.letters, sizes)))
    terms[i], later[i] = withoutRepeats(term), term.letters
  end
  local result = terms[1]
  for i = 2, #terms do
    result = contracted(result, terms[i], output .. concat(later, "", i + 1), sizes)
  end
  local tensor = permuted(summed(result, output), output)
  tensor = (#terms == 1 or not tensor:isContiguous()) and ops.copy(tensor) or tensor
  return output == "" and ops.asNumber(tensor) or tensor
end

common.publish("einsum")
