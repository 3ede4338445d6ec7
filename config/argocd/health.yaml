# Health for every kind of nodevouch.dev. Merge it into Argo CD's own ConfigMap:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file config/argocd/health.yaml
#
# A wildcard works only under this key. If yours has entries already, add this one to them.
data:
  resource.customizations: |
    "nodevouch.dev/*":
      health.lua: |
        local function health(status, message)
          return {status = status, message = message}
        end
        local status = obj.status or {}
        -- A daemon with one of these reasons works, and only needs a restart.
        local stale = {ExecutableReplaced = true, LibraryReplaced = true, FileChanged = true, RestartRequired = true}

        if obj.kind == "TransitionApproval" or obj.kind == "TransitionPolicy" or obj.kind == "ProposalNodeSet" then
          return health("Healthy", "it has no status")
        elseif obj.kind == "NodeHistory" then
          return health("Healthy", "it only lists what has happened")
        elseif obj.kind == "NodeReport" then
          return health("Unknown", "only a declaration's status says whether this report counts")
        elseif obj.kind == "NodeTransition" then
          local current = status.current or {}
          if obj.spec.stage == "Withdrawn" then
            return health("Suspended", "it was withdrawn")
          elseif current.id ~= obj.spec.id then
            return health("Progressing", "no executor has taken it up")
          end
          local ends = {Succeeded = "Healthy", Failed = "Degraded", Refused = "Degraded"}
          return health(ends[current.step] or "Progressing", current.message)
        end

        local ready
        for _, condition in ipairs(status.conditions or {}) do
          if condition.type == "Ready" then
            ready = condition
          end
        end
        if ready == nil or status.observedGeneration ~= obj.metadata.generation then
          return health("Progressing", "the operator has not seen this version")
        end
        local message = ready.reason .. ": " .. ready.message
        if obj.kind == "TransitionProposal" then
          if status.phase == "AwaitingApproval" or ready.reason == "Paused" then
            return health("Suspended", message)
          end
        -- Both are UTC in one format, so they compare as text.
        elseif (status.validUntil or "") <= require("os").date("!%Y-%m-%dT%H:%M:%SZ") then
          return health("Unknown", "no operator stands behind this status any more")
        elseif stale[ready.reason] then
          return health("Progressing", message)
        end
        return health(({True = "Healthy", False = "Degraded"})[ready.status] or "Progressing", message)
