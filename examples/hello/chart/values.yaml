greeting: Hello
replicas: 1
image: nginx:1.27
# In the sandbox, these can make a Pod fail: {sandbox.trimtab.dev/state: crash-loop}
podAnnotations: {}
