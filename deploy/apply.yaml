# All that `planner apply` needs. Install snapshot.yaml first. Whoever can create pods in every namespace can
# act as any service account, so grant this as you would cluster-admin.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: apply
  namespace: placement-planner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: placement-planner-apply
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # Cordons, the reservation taint and the autoscalers' opt-outs.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  # Replacements, and the removal of a surge copy that never became Ready.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, patch, delete]
  # A replacement's nominated node.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Templates. No owner is ever changed.
  - apiGroups: [apps]
    resources: [controllerrevisions, replicasets, statefulsets]
    verbs: [get]
  # No request uses this. OwnerReferencesPermissionEnforcement demands it of whoever makes a controller's pod.
  - apiGroups: [apps]
    resources: [replicasets/finalizers, statefulsets/finalizers]
    verbs: [update]
  # Whether a replacement's claims are ready, and whether its quota will admit it.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  # The hold on controllers. RBAC cannot limit `create` to a name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [placement-planner]
    verbs: [get, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [placement-planner]
    verbs: [get, delete]
  # Used only where KubeVirt is installed.
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [get]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstancemigrations]
    verbs: [get, list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: placement-planner-apply
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [placement-planner]
    verbs: [get, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: placement-planner-apply
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: placement-planner-apply
subjects:
  - kind: ServiceAccount
    name: apply
    namespace: placement-planner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: placement-planner-apply-reads
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: placement-planner-snapshot
subjects:
  - kind: ServiceAccount
    name: apply
    namespace: placement-planner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: placement-planner-apply
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: placement-planner-apply
subjects:
  - kind: ServiceAccount
    name: apply
    namespace: placement-planner
