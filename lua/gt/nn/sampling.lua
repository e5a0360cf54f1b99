-- Chooses each text's next token from its logits, on their device and without waiting for it.

local scratch = require("nn.internal.scratch")
local sequence = require("gt.nn.sequence")
local torch = require("torch")

local sampling = {}

---@param work table owns the buffers
---@param name string
---@param beside torch.Tensor
---@return torch.Tensor buffer of doubles
local function doubles(work, name, beside)
  local cuda = sequence.deviceOf(beside) > 0
  work[name] = work[name] or torch[cuda and "CudaDoubleTensor" or "DoubleTensor"]()
  return work[name]
end

---Makes the tokens that a text has had less likely, as in CTRL (Keskar et al., 2019): a positive
---score is divided by the penalty, and a negative one multiplied.
---@param work table
---@param scores torch.Tensor is changed
---@param texts integer[][] read only the first time
---@param penalty number
local function penalise(work, scores, texts, penalty)
  if not work.penalties then
    work.penalties = scores.new():resizeAs(scores):fill(1)
    for row, text in ipairs(texts) do
      work.penalties[row]:indexFill(1, torch.LongTensor(text), penalty)
    end
  end
  local divided = scratch.like(work, "divided", scores):cdiv(scores, work.penalties)
  scores[penalty > 1 and "cmin" or "cmax"](scores:cmul(work.penalties), divided)
end

---Finds where a uniform number falls among the running sums of the weights. torch.multinomial would
---wait for the device to check them.
---@param work table
---@param weights torch.Tensor doubles; with a `topP` below 1, each row in falling order
---@param topP number
---@return torch.Tensor places batch x 1
local function draw(work, weights, topP)
  local count = weights:size(2)
  local sums, marks = doubles(work, "sums", weights), doubles(work, "marks", weights)
  local total = sums:cumsum(weights, 2):narrow(2, count, 1)
  if topP < 1 then
    marks:csub(sums, weights):cdiv(total:expandAs(sums))
    total = doubles(work, "kept", weights):sum(torch.lt(marks, marks, topP):cmul(weights), 2)
  end
  local point = doubles(work, "point", weights):resizeAs(total):uniform():cmul(total)
  local passed =
    doubles(work, "passed", weights):sum(torch.le(marks, sums, point:expandAs(sums)), 2)
  return scratch.longs(work, "drawn", weights):resizeAs(passed):copy(passed):add(1):cmin(count)
end

---@param work table owns the buffers, and remembers the tokens for the repetition penalty
---@param tokens torch.Tensor gets the choices, as batch x 1 longs
---@param logits torch.Tensor batch x vocabulary
---@param texts integer[][] the prompts
---@param settings table gt.nn.GenerateOptions with none left out
---@return torch.Tensor largest batch x 1 scores, which are not finite if the choice is meaningless
function sampling.choose(work, tokens, logits, texts, settings)
  local penalty, greedy = settings.repetitionPenalty, settings.temperature == 0
  local scores = greedy and penalty == 1 and logits or scratch.widen(work, "scores", logits)
  if penalty ~= 1 then
    penalise(work, scores, texts, penalty)
  end
  local largest = scratch.like(work, "largest", scores)
  torch.max(largest, tokens, scores, 2)
  if not greedy then
    local count, nucleus =
      math.min(settings.topK or math.maxinteger, scores:size(2)), settings.topP < 1
    local places = (nucleus or count < scores:size(2)) and scratch.longs(work, "places", scores)
    if places then
      scores =
        torch.topk(scratch.like(work, "top", scores), places, scores, count, 2, true, nucleus)
    end
    scores:csub(largest:expandAs(scores)):div(math.max(settings.temperature, 1e-30)):exp()
    local drawn =
      draw(work, doubles(work, "weights", scores):resizeAs(scores):copy(scores), settings.topP)
    if places then
      tokens:gather(places, 2, drawn)
    else
      tokens:copy(drawn)
    end
  end
  if penalty ~= 1 then
    work.penalties:scatter(2, tokens, penalty)
  end
  return largest
end

return sampling
