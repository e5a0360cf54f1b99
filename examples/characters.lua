-- Learns a text one character at a time with an LSTM, and writes more in its style.
--
--   gtrun examples/characters.lua book.txt [--steps 2000] [--prompt 'Once upon'] [--cpu]

require("nngraph")
require("optim")
local lapp = require("pl.lapp")

local opt = lapp([[
Trains a character model on a text file, on the GPU where there is one.
  <text> (string)          a file of UTF-8 text
  --steps (default 2000)   batches to train on
  --size (default 256)     units of the LSTM
  --prompt (default '')    how the sample starts; by default, as the text does
  --length (default 400)   characters to sample
  --heat (default 0.7)     lower gives a more cautious sample
  --cpu                    stay on the CPU
]])
for _, name in ipairs({ "steps", "size", "length" }) do
  lapp.assert(opt[name] >= 1 and opt[name] % 1 == 0, "--" .. name .. " takes a whole number from 1")
end
lapp.assert(opt.heat > 0, "--heat takes a positive number")

local BATCH_SIZE, SPAN, EMBEDDING, LEARNING_RATE = 32, 48, 32, 5e-3

local onGpu = not opt.cpu and pcall(require, "cunn")
local tensorType = onGpu and "torch.CudaTensor" or "torch.FloatTensor"
print(onGpu and "Using device " .. cutorch.getDevice() or "Using the CPU")

local text =
  assert(require("pl.file").read(opt.text, true)):gsub("^\u{FEFF}", ""):gsub("\r\n", "\n")
local count, badByte = utf8.len(text)
lapp.assert(count, ("%s is not UTF-8 at byte %s"):format(opt.text, badByte))
lapp.assert(count > SPAN, ("%s must have more than %d characters"):format(opt.text, SPAN))

-- Characters are numbered as they first appear.
local alphabet, ids, data, place = {}, {}, torch.LongTensor(count), 0
for character in text:gmatch(utf8.charpattern) do
  if not ids[character] then
    alphabet[#alphabet + 1] = character
    ids[character] = #alphabet
  end
  place = place + 1
  data[place] = ids[character]
end

local prompt = opt.prompt ~= "" and opt.prompt or alphabet[1]
for character in prompt:gmatch(utf8.charpattern) do
  lapp.assert(ids[character], ("the prompt has '%s', which the text lacks"):format(character))
end

-- One time step, as a graph: { input, hidden, cell } -> { hidden, cell, scores }.
local function buildStep()
  local input, hidden, cell = nn.Identity()(), nn.Identity()(), nn.Identity()()
  local both = nn.JoinTable(2)({ nn.LookupTable(#alphabet, EMBEDDING)(input), hidden })
  local sums = nn.Linear(EMBEDDING + opt.size, 4 * opt.size)(both)
  local keep, take, show, news = nn.SplitTable(2)(nn.View(-1, 4, opt.size)(sums)):split(4)
  local function gated(gate, value)
    return nn.CMulTable()({ nn.Sigmoid()(gate), value })
  end
  local nextCell = nn.CAddTable()({ gated(keep, cell), gated(take, nn.Tanh()(news)) })
  local nextHidden = gated(show, nn.Tanh()(nextCell))
  local scores = nn.Linear(opt.size, #alphabet)(nextHidden)
  return nn.gModule({ input, hidden, cell }, { nextHidden, nextCell, scores }):type(tensorType)
end

-- Each time step has its own activations, and all share the parameters.
local steps = { buildStep() }
local parameters, gradients = steps[1]:getParameters()
for t = 2, SPAN do
  steps[t] = steps[1]:clone("weight", "bias", "gradWeight", "gradBias")
end
print(("%d characters of %d kinds; %d weights"):format(count, #alphabet, parameters:nElement()))

local criterion = nn.CrossEntropyCriterion():type(tensorType)
local windows = data:unfold(1, SPAN + 1, 1)
local batch = torch[onGpu and "CudaLongTensor" or "LongTensor"](SPAN + 1, BATCH_SIZE)
local scores = parameters.new(SPAN, BATCH_SIZE, #alphabet)
local zeros = parameters.new(BATCH_SIZE, opt.size):zero()

---@return number loss
---@return torch.Tensor gradients
local function evaluateBatch()
  batch:copy(windows:index(1, torch.LongTensor(BATCH_SIZE):random(windows:size(1))):t())
  local inputs, state = {}, { zeros, zeros }
  for t = 1, SPAN do
    inputs[t] = { batch[t], state[1], state[2] }
    state = steps[t]:forward(inputs[t])
    scores[t]:copy(state[3])
  end
  -- One loss for all time steps, because reading a loss waits for the GPU.
  local rows, targets = scores:view(-1, #alphabet), batch:narrow(1, 2, SPAN):view(-1)
  local loss = criterion:forward(rows, targets)
  local gradScores, later = criterion:backward(rows, targets):viewAs(scores), { nil, zeros, zeros }
  gradients:zero()
  for t = SPAN, 1, -1 do
    later = steps[t]:backward(inputs[t], { later[2], later[3], gradScores[t] })
  end
  return loss, gradients:clamp(-1, 1)
end

local optimState, timer = {}, torch.Timer()
for step = 1, opt.steps do
  optimState.learningRate = LEARNING_RATE * (1 - (step - 1) / opt.steps)
  local _, losses = optim.adam(evaluateBatch, parameters, optimState)
  if step % 200 == 0 or step == opt.steps then
    local line = "step %d: %.3f bits a character, %.1f s"
    print(line:format(step, losses[1] / math.log(2), timer:time().real))
  end
end

local hidden, cell = zeros:narrow(1, 1, 1):clone(), zeros:narrow(1, 1, 1):clone()

---@param character string
---@return string guess at the next one
local function follow(character)
  local outputs = steps[1]:forward({ batch.new({ ids[character] }), hidden, cell })
  hidden:copy(outputs[1])
  cell:copy(outputs[2])
  local weights = outputs[3][1]:double()
  return alphabet[weights:add(-weights:max()):div(opt.heat):exp():multinomial(1)[1]]
end

local guess
for character in prompt:gmatch(utf8.charpattern) do
  guess = follow(character)
end
io.write(prompt)
for _ = 1, opt.length do
  io.write(guess)
  guess = follow(guess)
end
io.write("\n")
